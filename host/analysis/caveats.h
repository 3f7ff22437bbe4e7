/* What a reader must know about a whole recording before trusting its figures. Every output says it. */
#pragma once

#include "host/analysis/report_inputs.h"

/*
 * Warns of what follows from the recording's drops, events and guests; the reader has already given the
 * recording's own warnings. The pipeline must have named the samples that are shown. @title, unless it is
 * NULL, comes before each warning.
 */
void caveats_warn(const struct pipeline *pipeline, const struct filter *filter, const char *title,
		  const struct warnings *warnings);

/* Each recording's own warnings, and then its caveats; after its title if there are several. The array owns
 * its texts. */
GPtrArray *caveats_list(struct report_inputs inputs, const struct filter *filter);
