/* The paragraphs around a text report's tables: its title, its warnings, and why some samples have no name.
 */
#pragma once

#include "host/analysis/report_inputs.h"

#include <stdio.h>

/* The line that says what a recording is, after @lead. */
void report_input_write_title(const struct report_input *input, const char *lead, size_t columns, FILE *out);
/* That of each, or one for many. */
void report_inputs_write_titles(struct report_inputs inputs, size_t columns, FILE *out);

/* A paragraph for each of @texts. */
void caveats_write(const GPtrArray *texts, size_t columns, FILE *out);

/* Takes an array of struct unresolved_count, and writes nothing if it is empty. @thing is what @total counts,
 * such as "sample". */
void unresolved_write(const GArray *unresolved, uint64_t total, const char *thing, bool all_unresolved,
		      size_t columns, FILE *out);
