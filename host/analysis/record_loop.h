/* The pipeline's pass over the records: each changes the machines, or becomes attributed samples. */
#pragma once

#include "host/analysis/pipeline.h"

/* Reads the records that are due. It names nothing. */
struct error *record_loop_run(struct pipeline *pipeline, const struct pipeline_options *options,
			      const struct warnings *warnings, sample_sink *sink, void *context);
