/* Passes the kernel's records on to the file: picks the samples that are wanted, counts them, and stops at a
 * size. */
#pragma once

#include "host/perfdata/writer.h"
#include "host/record/quota_watch.h"
#include "host/record/targets/target_filter.h"
#include "host/record/thinning.h"
#include "host/stacks/drop_tally.h"
#include "host/stacks/guest_source.h"

struct record_filter {
	/* Borrowed. */
	struct event_list *events;
	struct writer *writer;
	struct vm_watch *watch;
	struct test_programs *test_programs;
	struct target_filter *targets;
	struct drop_tally *drops;
	struct quota_watch *quotas; /* Or NULL. */
	struct guest_source *guests;
	const char *why_no_stacks; /* If @guests gives none though they are wanted. */
	bool has_unsure_samples; /* Nothing told them from the host's own. */
	bool guest_mode_is_stale;
	bool tells_of_maps; /* To @guests and @test_programs. */
	GArray *changes; /* struct record: the maps and forks of the records that are being added. */

	struct thinning thinning;
	uint64_t size_limit;
	bool full; /* No more samples are taken. */

	GHashTable *guest_samples; /* A count for each pid. */
	uint64_t host_samples, exits, waits, lost, last_sample_ns;
};

/* @records are whole, and in this machine's byte order. What must not be stored is blanked in place. */
void record_filter_add(struct record_filter *filter, GByteArray *records);

/* These take what a struct guest_source has finished. */
void record_filter_add_sample(struct record_filter *filter, const struct record *sample, const uint8_t *bytes,
			      size_t size);
void record_filter_add_note(struct record_filter *filter, const struct note *note);
