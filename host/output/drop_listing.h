/* What recorders had to leave out, as JSON. */
#pragma once

#include "host/analysis/drop_warnings.h"
#include "host/analysis/report_inputs.h"

#include <jansson.h>

/* An object for each cause and machine. */
json_t *drops_describe(struct report_inputs inputs, const struct filter *filter);
