/* Passes the kernel's records on to the file: picks the samples that are wanted, counts them, and stops at a
 * size. */
#pragma once

#include "host/perfdata/writer.h"
#include "host/record/drop_tally.h"
#include "host/record/quota_watch.h"
#include "host/record/stack_source.h"
#include "host/record/target_filter.h"

/* Is shown each sample of a guest, on the recorder's thread. It must not wait. */
struct guest_sample_hook {
	void (*run)(void *context, const struct record *sample);
	void *context;
};

struct record_filter {
	/* Borrowed. */
	struct event_list *events;
	struct writer *writer;
	struct vm_watch *watch;
	struct test_programs *test_programs;
	struct target_filter *targets;
	struct drop_tally *drops;
	struct quota_watch *quotas; /* Or NULL. */
	struct stack_source *stacks; /* Or NULL. */
	const char *why_no_stacks; /* If @stacks gives none though they are wanted. */
	struct guest_sample_hook on_guest_sample;
	bool guest_mode_is_stale;
	bool tells_of_maps; /* To @stacks and @test_programs. */

	uint64_t lent,
		lent_at_round; /* Samples given to @stacks: in all, and by the end of the last round. */

	uint64_t size_limit;
	bool full; /* No more samples are taken. */

	GHashTable *guest_samples; /* A count for each pid. */
	uint64_t host_samples, exits, lost, last_sample_ns;
};

/* @records are whole, and in this machine's byte order. What must not be stored is blanked in place. */
void record_filter_add(struct record_filter *filter, GByteArray *records);

/* Takes what the source of stacks has finished. Returns whether it has nothing left of the last round. */
bool record_filter_add_finished(struct record_filter *filter);
void record_filter_end_round(struct record_filter *filter);
