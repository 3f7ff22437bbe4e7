/* Reads and orders a recording's records on its own thread, some thousands ahead of their use. */
#pragma once

#include "host/perfdata/reading/order.h"

struct read_ahead;

/*
 * Until it is destroyed, only the new thread may use @order or match records to events. NULL if no thread can
 * start.
 */
struct read_ahead *read_ahead_create(struct order *order);
void read_ahead_destroy(struct read_ahead *ahead);
DEFINE_RELEASE(read_ahead)

/* As order_next(), up to the end. */
struct error *read_ahead_next(struct read_ahead *ahead, struct due_records *ret);
