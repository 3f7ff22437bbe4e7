/* The summaries of a profile:
 * its title, how its time splits between VMs and host, and why some has no name. */
#pragma once

#include "host/report/table.h"

#include <stdio.h>

/* The line that says what a recording is, after @lead. */
void part_write_title(const struct part *part, const char *lead, size_t columns, FILE *out);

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
GArray *overview_shares(struct parts parts, const char *event);

struct gap {
	const char *reason;
	uint64_t samples;
};

/* Adds up unnamed samples by their reason. */
struct gap_counter {
	GArray *gaps;
	GHashTable *places;
};

struct gap_counter gap_counter_make(void);
/* @reason may be NULL, for samples that have a name. */
void gap_counter_add(struct gap_counter *counter, const char *reason, uint64_t samples);
/* Ends the counter. An array of struct gap, the largest first. */
GArray *gap_counter_finish(struct gap_counter *counter);

GArray *overview_gaps(struct parts parts);

/* The text that ends a report, if there are gaps. @thing is what @total counts, such as "sample". */
void gaps_write(const GArray *gaps, uint64_t total, const char *thing, bool all_gaps, size_t columns,
		FILE *out);
