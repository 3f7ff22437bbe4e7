/*
 * Puts records in time order without holding them. A recording is a series of runs, each already in order:
 * what one CPU's buffer held when it was drained.
 *
 *   file   | cpu0: 1 3 8 | cpu1: 2 4 | cpu0: 9 12 | cpu1: 7 10 |
 *   runs   |      A      |         B              |      C     |
 *
 * One pass finds the runs. The second merges them, and opens each only when its first record is due. Round
 * markers are not needed, so a file that lacks or misplaces them costs no more. Equal times keep file order.
 */
#pragma once

#include "host/perfdata/reading/stream.h"

struct order;

struct due_record {
	struct stream stream;
	struct stream_item item;
	const struct event *event;
	uint64_t time_ns;
};

struct order *order_create(struct event_list *events);
void order_destroy(struct order *order);

/* The first pass: takes each of the kernel's records, in file order. @stream must outlive the order. */
void order_add(struct order *order, const struct stream *stream, const struct stream_item *item,
	       uint64_t time_ns);

/* The second pass. *@ret is valid until the next call, and NULL if none is left up to @until_ns. More may
 * then be added. */
struct error *order_next(struct order *order, uint64_t until_ns, const struct due_record **ret);
/* @body is @due's own body, or a copy of it. */
struct error *due_record_parse(const struct due_record *due, const struct cursor *body, struct record *ret);

/* The lowest offset that is still to be read, or UINT64_MAX. */
uint64_t order_first_needed(const struct order *order);
