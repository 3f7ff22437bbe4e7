/* The outputs of annotate. Each makes one annotation at a time. docs/annotate.md has their forms. */
#pragma once

#include "host/analysis/annotation.h"
#include "host/base/warnings.h"

#include <stdio.h>

#define WHOLE_FUNCTION SIZE_MAX

struct annotate_report {
	struct annotator annotator;
	const GPtrArray *functions; /* struct hot_function */
	struct code_tally total;
	const char *event; /* Of the samples, or NULL if there are none. */
	const struct warnings *warnings; /* For the notes, where the output has no place for them. */

	/* For text. */
	size_t context; /* How many rows are shown on each side of one that has a count. */
	bool shows_bytes, colour;
	size_t columns;
};

void annotate_text(const struct annotate_report *report, FILE *out);
void annotate_csv(const struct annotate_report *report, FILE *out);
void annotate_json(const struct annotate_report *report, FILE *out);
