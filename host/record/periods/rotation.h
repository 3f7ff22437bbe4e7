/*
 * Runs one period after another, each in a process of its own, so that nothing accumulates. A process is
 * started early, and is ready to sample at the moment when the one before it stops:
 *
 *     prepare | sample          | finish
 *                 prepare, wait | sample          | finish
 *
 * When a period's file nears its size limit, the next starts as soon as it is ready, and the full one stops.
 */
#pragma once

#include "host/base/warnings.h"

#include <stdbool.h>
#include <stdint.h>

/* What a period's process is told. It leaves SIGINT, SIGTERM and SIGHUP to the rotation. */
struct period {
	uint64_t start_ns, length_ns; /* It starts at start_ns, or as soon after that as it is ready. */
	uint64_t max_size; /* Or 0. */
	int stop_fd; /* Becomes readable when the period is to end. */
	int start_fd; /* Becomes readable when it is to start before its time. */
	int status_fd; /* For the two functions below. */
};

/* Tells the rotation that sampling has started. */
void period_announce(const struct period *period, uint64_t start_ns);
/* To be called after each drain while the period samples. @is_full: its file takes no more samples. */
void period_report_size(const struct period *period, uint64_t size, bool is_full);

struct rotation_options {
	uint64_t every_ns;
	uint64_t duration_ns; /* Of all periods together, or 0. */
	uint64_t max_size; /* Of a period's file, or 0. */
	/* Before each period is forked. A failure ends the run. */
	struct error *(*prepare)(void *context);
	/* In the period's process. Returns its exit status, and has said why if that is not 0. */
	int (*run)(void *context, const struct period *period);
	bool (*has_target)(void *context);
	void *context;
	const struct warnings *warnings;
};

/*
 * The caller must have one thread. A period that fails ends the run only if none has succeeded, and the next
 * is not tried before its time.
 */
struct error *rotation_run(const struct rotation_options *options);
