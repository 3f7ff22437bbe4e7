/*
 * The order in which a directory's periods were recorded. Their names cannot tell it, since the clock may
 * step back. It is kept in a file there, a line for each period, the oldest first:
 *
 *     BOOT_ID MONOTONIC_START_NS NAME
 */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

struct period_order {
	int fd;
	GArray *entries;
};

/*
 * Locks the file @name in @dir_fd, until period_order_deinit(), and reads the lines of the periods that still
 * exist. @order is to be deinitialised whatever happens.
 */
struct error *period_order_init(struct period_order *order, int dir_fd, const char *name);
void period_order_deinit(struct period_order *order);

/* Adds a period of this boot, and writes the file. */
struct error *period_order_add(struct period_order *order, const char *name, uint64_t start_ns);

/* Sorts @names, the oldest first. Those that have no line come first, by name. */
void period_order_sort(const struct period_order *order, GPtrArray *names);
