/* Two profiles side by side, row by row. Each side's shares are of its own whole. */
#pragma once

#include "host/output/report/formats.h"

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

struct comparison {
	struct table tables[SIDES];
	GArray *changes; /* The largest first, whichever way it goes. */
};

/* @report has one part for each side. With its children, a row includes what it calls. */
void comparison_init(struct comparison *comparison, const struct report *report);
void comparison_deinit(struct comparison *comparison);

static inline const struct change *comparison_at(const struct comparison *comparison, size_t index)
{
	return &g_array_index(comparison->changes, struct change, index);
}

/* In percentage points. */
static inline double change_size(const struct change *change)
{
	return change->percent[AFTER] - change->percent[BEFORE];
}

static inline struct report_inputs side_of(const struct report *report, enum side side)
{
	return (struct report_inputs){ report->inputs.at + side, 1 };
}

/* The outputs of `kvmprof diff`. It ends with a format whose name is NULL. */
extern const struct format diff_formats[];

void diff_text(const struct report *report, FILE *out);
void diff_csv(const struct report *report, FILE *out);
void diff_json(const struct report *report, FILE *out);
void diff_folded(const struct report *report, FILE *out);
void diff_html(const struct report *report, FILE *out);
