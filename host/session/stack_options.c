#include "host/session/stack_options.h"

struct error *stack_options_apply(const struct stack_options *stacks, const struct analysis *analysis,
				  const struct analysis_input *input, struct pipeline_options *options)
{
	if ((stacks->branch_history || options->branches) &&
	    !pipeline_has_fields(input->pipeline, PERF_SAMPLE_BRANCH_STACK))
		return error_new("%s has no branches: record with -b", input->path);
	if (stacks->stitch && !input->pipeline->recording->metadata.branch_capacity)
		warnings_add(analysis->options->sinks.warnings,
			     "%s does not say how many branches its CPU keeps, so no stack is stitched",
			     input->path);
	analysis->filter->shape = stacks->shape;
	analysis->filter->shape.inlines &= !stacks->no_inlines;
	options->stacks |= stacks->shape.ignore_callees || stacks->branch_history;
	options->stitch_calls = stacks->stitch;
	options->branch_history = stacks->branch_history;
	return NULL;
}
