/* A profile of each recording of an analysis, with as much in it as the output needs. */
#pragma once

#include "host/output/report/formats.h"
#include "host/session/stack_options.h"

struct profiles_request {
	struct key_list keys;
	bool stacks, branches;
	enum timing timing;
	bool callers_addresses; /* The output tells callers apart by more than their functions. */
	bool frames_have_lines;
};

struct profiles {
	struct analysis *analysis;
	const struct stack_options *stacks;
	struct profiles_request request;
	struct pipeline_options options;
	struct report_input *inputs;
	struct error *failure; /* Of an input that was read for the output. No later one is read. */
};

/* Reads the first of many recordings, or all of a few. It borrows its arguments, must not move, and is to be
 * deinitialised whatever happens. */
struct error *profiles_init(struct profiles *profiles, struct analysis *analysis,
			    const struct stack_options *stacks, const struct profiles_request *request);
void profiles_deinit(struct profiles *profiles);

struct report_inputs profiles_inputs(struct profiles *profiles);
/* After the output has gone through them. */
struct error *profiles_finish(struct profiles *profiles);
