/* The build ids in a recording, a line each as "ID PATH". A guest's paths start with "[MACHINE] ". */
#pragma once

#include "host/analysis/pipeline.h"

#include <stdio.h>

/* With @only_sampled, those that a sample or a stack lies in. */
void build_ids_write(const struct pipeline *pipeline, bool only_sampled, FILE *out);
