/* What report and diff share: a profile of each recording, with as much in it as their output needs. */
#pragma once

#include "host/cli/flags/stack_flags.h"
#include "host/output/report/formats.h"

struct profiles {
	GArray *inputs;
};

struct profiles_request {
	struct key_list keys;
	bool stacks, branches;
	enum timing timing;
	bool callers_addresses; /* The output tells callers apart by more than their functions. */
};

/* Once the analysis is open. @profiles is to be deinitialised whatever happens. */
struct error *profiles_init(struct profiles *profiles, struct analysis *analysis,
			    const struct stack_flags *stacks, const struct profiles_request *request);
void profiles_deinit(struct profiles *profiles);

/* Completes @report, opens the output, and has @format write it. */
struct error *profiles_write(const struct profiles *profiles, struct analysis *analysis,
			     const struct format *format, struct report *report);

/* Fails for a format that is of no use where it would go. */
struct error *format_check_output(const struct format *format, const struct analysis *analysis);
/* The flag_parser's work, for a table that ends with a NULL name. */
struct error *format_choose(const char *name, const struct format *formats, const struct format **ret);
