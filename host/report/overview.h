/* The two summaries of a profile: how its time splits between the VMs and the host, and why some has no name.
 */
#pragma once

#include "host/report/table.h"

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

/* An array of struct share: the VMs, the heaviest first, then the host and idleness. Only those with samples.
 */
GArray *overview_shares(const struct pipeline *pipeline, const struct profile *profile, uint32_t event);

struct gap {
	const char *reason;
	uint64_t samples;
};

/* An array of struct gap, the largest first. */
GArray *overview_gaps(const struct pipeline *pipeline, const struct profile *profile);
