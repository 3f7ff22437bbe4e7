/* Two profiles side by side, row by row. Each side's shares are of its own whole. */
#pragma once

#include "host/analysis/table.h"

enum side {
	BEFORE,
	AFTER,
	SIDES,
};

enum {
	STANDARD_ERRORS = 3 /* Chance moves about one row in 400 further than this. */
};

struct change {
	const char *const *values; /* One for each key. */
	uint64_t samples[SIDES];
	double percent[SIDES];
};

struct profile_comparison {
	struct table tables[SIDES];
	GArray *changes; /* The largest first, whichever way it goes. */
};

/* @inputs has one for each side. With @children, a row includes what it calls. It borrows @keys. */
void comparison_init(struct profile_comparison *comparison, struct report_inputs inputs,
		     const struct key_list *keys, bool children);
void comparison_deinit(struct profile_comparison *comparison);

static inline const struct change *comparison_at(const struct profile_comparison *comparison, size_t index)
{
	return &g_array_index(comparison->changes, struct change, index);
}

/* In percentage points. */
static inline double change_size(const struct change *change)
{
	return change->percent[AFTER] - change->percent[BEFORE];
}

static inline struct report_inputs side_of(struct report_inputs inputs, enum side side)
{
	return (struct report_inputs){ inputs.at + side, 1 };
}
