/* A profile of each recording of an analysis, with as much in it as the output needs. */
#pragma once

#include "host/output/report/formats.h"
#include "host/session/stack_options.h"

struct profiles {
	const struct analysis *analysis;
	GArray *inputs; /* struct report_input */
};

struct profiles_request {
	struct key_list keys;
	bool stacks, branches;
	enum timing timing;
	bool callers_addresses; /* The output tells callers apart by more than their functions. */
};

/* Runs @analysis, and borrows it. @profiles is to be deinitialised whatever happens. */
struct error *profiles_init(struct profiles *profiles, const struct analysis *analysis,
			    const struct stack_options *stacks, const struct profiles_request *request);
void profiles_deinit(struct profiles *profiles);

struct report_inputs profiles_inputs(const struct profiles *profiles);
