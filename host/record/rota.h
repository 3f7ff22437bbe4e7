/*
 * Runs one period after another, each in a process of its own, so that nothing accumulates. A process is
 * started early, and is ready to sample at the moment when the one before it stops:
 *
 *     prepare | sample          | finish
 *                 prepare, wait | sample          | finish
 */
#pragma once

#include "host/base/warnings.h"

#include <stdbool.h>
#include <stdint.h>

/* What a period's process is told. It leaves SIGINT, SIGTERM and SIGHUP to the rota. */
struct turn {
	uint64_t start_ns, length_ns; /* It starts then, or as soon after that as it is ready. */
	int stop_fd; /* Becomes readable when the run is to end. */
	int news_fd;
};

/* Tells the rota that sampling has started. */
void turn_announce(const struct turn *turn, uint64_t start_ns);

struct rota_options {
	uint64_t every_ns;
	uint64_t duration_ns; /* Of all periods together, or 0. */
	/* In the period's process. Returns its exit status, and has said why if that is not 0. */
	int (*run)(void *context, const struct turn *turn);
	bool (*has_target)(void *context);
	void *context;
	const struct warnings *warnings;
};

/*
 * The caller must have one thread. A period that fails ends the run only if none has succeeded, and the next
 * is not tried before its time.
 */
struct error *rota_run(const struct rota_options *options);
