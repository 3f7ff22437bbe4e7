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
	const uint8_t *bytes; /* From its header on. */
	const struct event *event;
	const struct stream *file;
	uint64_t offset;
};

struct due_records {
	size_t count;
	struct due_record at[MOST_RECORDS_AT_ONCE];
};

struct order *order_create(struct event_list *events);
void order_destroy(struct order *order);

/* The first pass: takes the place of each of the kernel's records, in file order. @file must outlive the
 * order. */
void order_add(struct order *order, const struct stream *file, uint64_t start, uint64_t end,
	       uint64_t time_ns);

/*
 * The second pass. The records' bytes are valid until the next call. There are none if none is left up to
 * @until_ns, and more may then be added.
 */
struct error *order_next(struct order *order, uint64_t until_ns, struct due_records *ret);

/* The lowest offset that is still to be read, or UINT64_MAX. */
uint64_t order_first_needed(const struct order *order);
