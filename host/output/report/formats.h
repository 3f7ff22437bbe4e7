/* The outputs of `kvmprof report`. Write errors are left in the stream, for the caller to check. */
#pragma once

#include "host/analysis/report_inputs.h"
#include "host/analysis/table.h"

#include <stdio.h>

enum tree_order {
	TREE_NONE,
	TREE_CALLER, /* From the outermost frame. */
	TREE_CALLEE,
};

struct report {
	struct report_inputs inputs;
	const struct filter *filter; /* It has been applied to the profiles. */
	struct key_list keys;
	enum tree_order tree;
	bool children;
	bool frames_have_lines; /* In stacks, a function is told apart by its line. */
	size_t columns; /* The width that text must fit, or 0. */
	double percent_limit; /* Text adds up the rows below it. */
	bool limit_is_default;
	bool colour;
	bool all_unresolved; /* Text lists every reason for unnamed samples. */
};

struct format {
	const char *name;
	enum timing {
		NO_TIMES,
		TIMES_IN_BINS,
		TIME_OF_EACH,
	} timing;
	bool needs_stacks;
	bool needs_file; /* It is not for reading on a terminal. */
	bool explains_unresolved; /* It says itself why samples are unnamed, and gives the caveats. */
	void (*write)(const struct report *report, FILE *out);
};

/* Ends with a format whose name is NULL. */
extern const struct format all_formats[];

void format_text(const struct report *report, FILE *out);
void format_csv(const struct report *report, FILE *out);
void format_json(const struct report *report, FILE *out);
void format_folded(const struct report *report, FILE *out);
void format_html(const struct report *report, FILE *out);
void format_pprof(const struct report *report, FILE *out);
void format_firefox(const struct report *report, FILE *out);
