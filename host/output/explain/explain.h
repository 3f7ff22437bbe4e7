/* The outputs of `kvmprof explain`. Write errors are left in the stream, for the caller to check. */
#pragma once

#include "host/analysis/diagnosis/diagnosis.h"

#include <jansson.h>
#include <stdio.h>

struct explanation {
	const struct diagnosis *diagnosis;
	const GPtrArray *warnings; /* The recording's caveats. */
	uint64_t elapsed_ns;
	size_t columns;
};

void explain_text(const struct explanation *explanation, FILE *out);
void explain_json(const struct explanation *explanation, FILE *out);

json_t *explain_findings(const GArray *all);
