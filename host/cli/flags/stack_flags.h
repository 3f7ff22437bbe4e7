/* The flags that say how stacks are made and shown, in report and script. */
#pragma once

#include "host/cli/analysis.h"

struct stack_flags {
	struct shape shape;
	bool stitch, branch_history;
	bool no_inlines;
};

extern const struct flag stack_flag_table[];

flag_parser flag_set_regex; /* GRegex *, which the settings own */

/* Once the analysis is open: hands the flags over to it and to @options. Fails if the recording lacks what
 * they need. */
struct error *stack_flags_apply(const struct stack_flags *flags, struct analysis *analysis,
				struct pipeline_options *options);
void stack_flags_deinit(struct stack_flags *flags);
