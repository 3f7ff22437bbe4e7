/* What a reader must know about a whole recording before trusting its figures. Every output says it. */
#pragma once

#include "host/analysis/report_inputs.h"

#include <stdio.h>

/* Those that follow from the recording's drops, events and guests; the reader has told the recording's own
 * warnings. The samples that are shown must have been named. @title, unless it is NULL, comes before each. */
void caveats_warn(const struct pipeline *pipeline, const struct filter *filter, const char *title,
		  const struct warnings *warnings);

/* Each recording's own warnings, and then its caveats; after its title if there are several. The array owns
 * its texts. */
GPtrArray *caveats_list(struct report_inputs inputs, const struct filter *filter);

/* A paragraph for each of @texts. */
void caveats_write(const GPtrArray *texts, size_t columns, FILE *out);
