/* Brings a profile within what Pyroscope takes by default. No sample is lost, and none gets a name that is
 * not its own. */
#pragma once

#include "host/output/pprof/pprof_profile.h"

#define RARE_CALLS "[rare calls]"

enum {
	MOST_PPROF_ROWS = 16000,
	LARGEST_PPROF = 4 << 20,
	MOST_LABEL_SETS = 1000, /* A fifth of the series that it allows all hosts together. */
};

/* The lightest sets of labels keep only their VM, and the lightest branches become RARE_CALLS. A comment says
 * so. */
void pprof_profile_fit(struct pprof_profile *profile);
