/* One look at running guests' threads, written as a recording so that the usual pipeline can name them. */
#pragma once

#include "host/output/ps/ps.h"
#include "host/session/guest_options.h"
#include "host/session/opened_sources.h"

struct thread_snapshot {
	int fd; /* The recording, which has a sample for each thread. */
	GArray *guests; /* struct listed_guest */
	bool has_stuck_thread; /* One still uses the sources: leave with _exit(). */
};

/* @pids holds the int32_t pids of hypervisors. @snapshot is to be deinitialised whatever happens. */
struct error *thread_snapshot_take(struct thread_snapshot *snapshot, const GArray *pids,
				   const struct guest_options *options, const struct symbol_sources *sources,
				   bool wants_stacks);
void thread_snapshot_deinit(struct thread_snapshot *snapshot);
