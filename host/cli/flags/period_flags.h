/* The flags of record --every. */
#pragma once

#include "host/cli/flags/flags.h"
#include "host/session/periods.h"

extern const struct flag period_flag_table[]; /* Their settings are a struct period_options. */

/* After parsing. An error is wrong usage. */
struct error *period_flags_settle(const struct period_options *periods,
				  const struct recorder_options *options);
