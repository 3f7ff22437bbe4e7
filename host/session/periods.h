/* record --every: a recording without end, as a file for each period. */
#pragma once

#include "host/cli/flags/record_flags.h"

struct period_flags {
	uint64_t every_ns, keep;
	enum {
		PERIODS_AS_DATA,
		PERIODS_AS_PPROF,
	} format;
};

extern const struct flag period_flag_table[];

/* After parsing. An error is wrong usage. */
struct error *period_flags_settle(const struct period_flags *periods, const struct record_flags *flags);

/* Returns the exit status. */
int record_periods(const struct period_flags *periods, struct record_flags *flags);
