/* Passes the kernel's records on to the file: picks the samples that are wanted, counts them, and stops at a
 * size. */
#pragma once

#include "host/perfdata/writer.h"
#include "host/record/stack_source.h"
#include "host/record/vm_watch.h"

struct intake {
	/* Borrowed. */
	struct event_list *events;
	struct writer *writer;
	struct vm_watch *watch;
	struct stack_source *stacks; /* Or NULL. */
	bool tells_of_maps; /* To @stacks. */

	uint64_t lent,
		lent_at_round; /* Samples given to @stacks: in all, and by the end of the last round. */

	uint64_t size_limit;
	bool full; /* No more samples are taken. */

	GHashTable *guest_samples; /* A count for each pid. */
	uint64_t host_samples, exits, lost;
};

/* @records are whole, and in this machine's byte order. */
void intake_add(struct intake *intake, const GByteArray *records);

/* Takes what the source of stacks has finished. Returns whether it has nothing left of the last round. */
bool intake_add_finished(struct intake *intake);
void intake_end_round(struct intake *intake);
