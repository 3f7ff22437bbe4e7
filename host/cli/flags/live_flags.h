/* The flags that top and stat live share. */
#pragma once

#include "host/cli/flags/record_flags.h"
#include "host/session/live.h"

struct live_flags {
	struct record_flags record;
	struct live_options live; /* Points into @record. */
};

extern const struct flag live_flag_table[]; /* Their settings are a struct live_flags. */

void live_flags_init(struct live_flags *flags, char **argv);
void live_flags_deinit(struct live_flags *flags);
