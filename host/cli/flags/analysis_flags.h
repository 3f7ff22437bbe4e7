/* The flags that the commands which read recordings share. */
#pragma once

#include "host/cli/default_input.h"
#include "host/cli/destination.h"
#include "host/cli/flags/symbol_flags.h"
#include "host/cli/terminal.h"
#include "host/session/analysis.h"

/* It must not move: the options and the destination point into it. */
struct analysis_flags {
	struct analysis_options options;
	struct destination destination;
	struct filter filter;
	struct sides sides;
	struct progress_line progress;
	bool takes_many, takes_periods; /* Recordings; directories of them. */
	GPtrArray *periods; /* Owns their paths. */
};

/* Their settings are a struct analysis_flags. */
extern const struct flag analysis_file_flags[], analysis_filter_flags[], sample_filter_flags[],
	time_of_day_flags[];

flag_parser flag_add_filter; /* struct filter; the flag's detail names the key. */
flag_parser flag_add_waits; /* The same, for the key "wait". */

void analysis_flags_init(struct analysis_flags *flags);
void analysis_flags_deinit(struct analysis_flags *flags);

struct error *analysis_flags_add_input(struct analysis_flags *flags, const char *path);
/* After parsing: completes the options, with the default recording if none was given. */
struct error *analysis_flags_settle(struct analysis_flags *flags);
/* That, and then analysis_init(). @analysis must be all zero. */
struct error *analysis_flags_open(struct analysis_flags *flags, const struct pipeline_options *options,
				  struct analysis *analysis);
