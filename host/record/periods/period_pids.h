/* The processes of -p from one period to the next: those that were given, and those that they have started
 * since. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct period_pids {
	GArray *pids; /* The target's list, which is kept up to date. Borrowed. */
	GArray *fds; /* A pidfd for each. */
	bool is_used;
	uint64_t start_ticks; /* As /proc/PID/stat counts them. */
};

/* @followed is to be deinitialised whatever happens. */
struct error *period_pids_init(struct period_pids *followed, GArray *pids);
void period_pids_deinit(struct period_pids *followed);

/* Returns false once all of the processes have ended. */
bool period_pids_update(struct period_pids *followed);
