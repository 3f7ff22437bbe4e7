/* What recorders had to leave out, as JSON. */
#pragma once

#include "host/analysis/drop_warnings.h"

#include <jansson.h>

/* An object for each cause and machine. */
json_t *drops_describe(const GArray *drops, const struct filter *filter);
