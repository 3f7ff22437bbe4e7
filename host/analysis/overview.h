/* The summaries of a profile:
 * its title, how its time splits between VMs and host, and why some has no name. */
#pragma once

#include "host/analysis/table.h"

#include <stdio.h>

/* The line that says what a recording is, after @lead. */
void report_input_write_title(const struct report_input *input, const char *lead, size_t columns, FILE *out);

enum share_kind {
	SHARE_VM,
	SHARE_HOST, /* The host's work for no VM. */
	SHARE_IDLE,
};

struct share {
	enum share_kind kind;
	const char *name;
	struct counts total, by_mode[MODE_COUNT];
};

/* An array of struct share: the VMs, the heaviest first, then the host and idleness.
 * Only those with samples. */
GArray *overview_shares(struct report_inputs inputs, const char *event);

struct unresolved_count {
	const char *reason;
	uint64_t samples;
};

/* Adds up unnamed samples by their reason. */
struct unresolved_counter {
	GArray *unresolved;
	GHashTable *places;
};

struct unresolved_counter unresolved_counter_make(void);
/* @reason may be NULL, for samples that have a name. */
void unresolved_counter_add(struct unresolved_counter *counter, const char *reason, uint64_t samples);
/* Ends the counter. An array of struct unresolved_count, the largest first. */
GArray *unresolved_counter_finish(struct unresolved_counter *counter);

GArray *overview_unresolved(struct report_inputs inputs);

/* The text that ends a report, if there are gaps. @thing is what @total counts, such as "sample". */
void unresolved_write(const GArray *unresolved, uint64_t total, const char *thing, bool all_unresolved,
		      size_t columns, FILE *out);
