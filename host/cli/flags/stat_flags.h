/* The flags that say which exits to show, and how. */
#pragma once

#include "host/cli/flags/flags.h"
#include "host/output/stat/stat.h"

struct stat_flags {
	struct key_list keys;
	enum device device;
	enum exit_ranking ranking;
	uint64_t slow_ns;
	double percent_limit; /* Negative unless it is given. */
};

extern const struct flag stat_flag_table[];
extern const struct flag exit_filter_flags[]; /* Their settings are a struct filter. */

/* What these flags decide of a report. */
struct stat_report stat_flags_report(const struct stat_flags *flags);
