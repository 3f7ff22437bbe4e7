/* What a reader must know about a whole recording before trusting its figures. Every output says it. */
#pragma once

#include "host/analysis/filter.h"

/*
 * What follows from the recording's drops, events and guests. The pipeline must have named the samples that
 * are shown. The array owns its texts.
 */
GPtrArray *caveats_list(const struct pipeline *pipeline, const struct filter *filter,
			bool with_readers_warnings);
