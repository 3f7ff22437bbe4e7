/* The stretches in which a thread could run but did not, and how a cgroup's throttled time is shared among
 * them. */
#pragma once

#include "host/machine/threads.h"

struct preemptor {
	const struct thread *thread; /* NULL if it is not known. Its tid is 0 for a CPU that was waking up. */
	uint64_t ns;
};

/* A thread is unthrottled before it competes for its CPU, so the throttled part of a wait comes first. */
struct wait {
	uint32_t cpu;
	uint64_t start_ns, length_ns, throttled_ns;
	/* struct preemptor: what the CPU ran, in order. They add up to the wait's length. */
	GArray *preemptors;
};

/* Adds to a list of totals, in which a thread may have several elements. */
void preemptors_add(GArray *preemptors, const struct thread *thread, uint64_t ns);

void wait_extend(struct wait *wait, const struct thread *preemptor, uint64_t ns);
/* Removes the wait's first @ns, and adds their preemptors to @totals unless that is NULL. */
void wait_shorten(struct wait *wait, uint64_t ns, GArray *totals);

/*
 * Raises the throttled times of @waits (struct wait *) until they explain @throttled_ns of cpu.stat. Returns
 * what they are too short to explain.
 */
uint64_t waits_throttle(GPtrArray *waits, uint64_t throttled_ns);
