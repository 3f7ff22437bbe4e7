/* How stacks are made and shown. */
#pragma once

#include "host/session/analysis.h"

struct stack_options {
	struct shape shape;
	bool stitch, branch_history;
	bool no_inlines; /* Overrides the shape. */
};

/* Hands @stacks over to the analysis's filter and to @options. Fails if @input lacks what they need. */
struct error *stack_options_apply(const struct stack_options *stacks, const struct analysis *analysis,
				  const struct analysis_input *input, struct pipeline_options *options);
