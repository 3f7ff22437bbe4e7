/* The summaries of a profile: how its time splits between VMs and the host, and why some has no name. */
#pragma once

#include "host/analysis/table.h"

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

struct shares {
	GArray *all; /* struct share, for those with samples. */
	GHashTable *indexes;
};

void shares_init(struct shares *shares);
void shares_deinit(struct shares *shares);
void shares_add(struct shares *shares, const struct report_input *input, const char *event);
/* After the last input. A new reference: the VMs, the heaviest first, then the host and idle. */
GArray *shares_sort(struct shares *shares);

struct unresolved_count {
	const char *reason;
	uint64_t samples;
};

/* Adds up unnamed samples by their reason. */
struct unresolved_counter {
	GArray *unresolved;
	GHashTable *indexes;
};

struct unresolved_counter unresolved_counter_make(void);
/* @reason may be NULL, for samples that have a name. */
void unresolved_counter_add(struct unresolved_counter *counter, const char *reason, uint64_t samples);
/* Ends the counter. An array of struct unresolved_count, the largest first. */
GArray *unresolved_counter_finish(struct unresolved_counter *counter);
