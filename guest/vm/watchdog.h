/* Tells a worker that hangs from one that is only busy, or waits for a slow source. */
#pragma once

#include "guest/vm/worker_process.h"

/* A zeroed struct has seen nothing. */
struct watchdog {
	uint64_t checked_ns, requests, cpu_ns;
	uint64_t silent_ns, frozen_ns; /* For how long it has asked for nothing, and has not run either. */
	uint64_t overtime_ns; /* That it has been busy since sampling ended, other than with the disks. */
};

/*
 * Call it a few times a second. @extra_ns is what the worker may take beyond the usual, once @is_ending.
 * Returns what is wrong with the worker, as in "stopped answering", or NULL.
 */
const char *watchdog_check(struct watchdog *watchdog, const struct worker_status *status, uint64_t now_ns,
			   bool is_ending, uint64_t extra_ns);
