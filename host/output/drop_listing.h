/* What recorders had to leave out, for readers and for programs. */
#pragma once

#include "host/analysis/report_inputs.h"

#include <jansson.h>

/* A sentence for each cause and VM, or one for a cause that many VMs share. */
void drops_warn(const struct recording *recording, const struct filter *filter,
		const struct warnings *warnings);

/* An object for each cause and machine. */
json_t *drops_describe(struct report_inputs inputs, const struct filter *filter);
