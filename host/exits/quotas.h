/*
 * Tells throttling from waiting behind other tasks, for threads whose cgroups have CPU quotas. The kernel has
 * no event for throttling, and cpu.stat counts it only when it ends. So such a thread's waits are held until
 * the recorder's next reading of the counters, which says how much of them was throttled:
 *
 *     the thread   runs | throttled . . . . . . . . | behind a task | runs
 *     cpu.stat                                      grows                  is read
 */
#pragma once

#include "host/exits/waits.h"
#include "host/perfdata/notes/note.h"

struct quota_cgroup {
	const char *path; /* Printable. */
	uint64_t quota_ns, period_ns;
	bool has_counters;
	uint64_t nr_throttled, throttled_ns; /* As last read. */
	uint64_t new_periods, new_ns; /* What the current reading adds to those counters. */
	GPtrArray *ended, *open; /* The waits that may account for the increase. */
};

struct quota_thread {
	GPtrArray *cgroups; /* The thread's cgroups that have a quota, from its own upwards. */
	GArray *held; /* The thread's held waits, the oldest first. */
	const struct quota_cgroup *throttler; /* The cgroup that last throttled the thread, or NULL. */
};

enum wait_cause {
	WAIT_THROTTLED,
	WAIT_BEHIND_TASKS,
	WAIT_UNKNOWN, /* The cgroup is throttled at times, and no two readings enclose the wait. */
};

/* Receives each part of a held wait, once its cause is known. */
struct wait_sink {
	void (*take)(void *context, void *owner, enum wait_cause cause, uint64_t start_ns, uint64_t ns);
	void *context;
};

/* The owner of a held wait. Both pointers are borrowed. */
struct waiter {
	void *owner;
	GArray *preemptors; /* The totals that the wait's preemptors are added to. */
};

struct quotas {
	GStringChunk *strings; /* Borrowed. */
	struct wait_sink sink;
	GHashTable *cgroups, *threads; /* By number and by tid. */
};

void quotas_init(struct quotas *quotas, GStringChunk *strings, struct wait_sink sink);
void quotas_deinit(struct quotas *quotas);

/* Takes a NOTE_QUOTA, after all waiting up to its time has been given to quotas_hold(). */
void quotas_apply(struct quotas *quotas, const struct note *note);

/* NULL if the recording does not say which quotas @tid has. */
struct quota_thread *quotas_find(const struct quotas *quotas, int32_t tid);

/* Adds to the thread's open wait, or opens one. */
void quotas_hold(struct quotas *quotas, struct quota_thread *thread, struct waiter waiter, uint32_t cpu,
		 uint64_t start_ns, struct preemptor preemptor);
/* @cpu_idled: the thread's CPU was idle during the wait, which proves that the thread was throttled. */
void quota_thread_end_wait(struct quota_thread *thread, bool cpu_idled);

/* Releases all held waits, since no more readings will come. */
void quotas_finish(struct quotas *quotas);
