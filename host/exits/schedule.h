/*
 * What the host's scheduler did with each thread: ran it, let it sleep, or kept it waiting, and behind whom.
 * All threads are followed, since one shows itself as a vCPU only at its first exit.
 */
#pragma once

#include "host/exits/lost_intervals.h"
#include "host/exits/quotas.h"

struct spent {
	uint64_t running_ns, asleep_ns, waiting_ns, throttled_ns, unknown_ns;
	uint64_t held_ns; /* Waiting or throttled: struct quotas will say which. */
};

struct sched_task {
	int32_t tid;
	bool is_new; /* It began during the recording, so its time counts only from when it is watched. */
	enum run_state {
		RUN_UNSEEN,
		RUN_RUNNING,
		RUN_ASLEEP,
		RUN_WAITING,
	} state;
	uint32_t cpu;
	uint64_t since_ns;
	struct spent spent; /* Since it was last taken. */
	uint64_t waited_ns; /* In all, whether behind tasks or throttled. */

	bool was_preempted; /* This and the next two are of the present wait. */
	uint64_t idle_ns;
	GArray *wait; /* struct preemptor. NULL unless it is watched. */
	GArray *preemptors;
	void *owner; /* For whoever watches it. */
};

struct schedule {
	struct threads *threads; /* Borrowed, like the next two. */
	const struct lost_intervals *spots;
	struct quotas *quotas;
	bool sees_wakes;
	uint64_t start_ns;
	GHashTable *sched_tasks; /* By tid. */
	GArray *cpus;
	struct sched_task *recent;
};

void schedule_init(struct schedule *schedule, struct threads *threads, const struct lost_intervals *spots,
		   struct quotas *quotas, bool sees_wakes);
void schedule_deinit(struct schedule *schedule);

struct sched_task *schedule_sched_task(struct schedule *schedule, int32_t tid); /* Made if need be. */
struct sched_task *schedule_find(const struct schedule *schedule, int32_t tid); /* Or NULL. */
void schedule_forget(struct schedule *schedule, struct sched_task *sched_task);

/* From now on its preemptors are added to @preemptors, which is borrowed. */
void schedule_watch(struct schedule *schedule, struct sched_task *sched_task, GArray *preemptors, void *owner,
		    uint64_t now_ns);

void schedule_switch(struct schedule *schedule, const struct record *record, uint64_t now_ns);
void schedule_wake(struct schedule *schedule, int32_t tid, uint32_t cpu, uint64_t now_ns);
void schedule_migrate(struct schedule *schedule, int32_t tid, uint32_t cpu, uint64_t now_ns);
/* It was seen to run there. */
void schedule_run(struct schedule *schedule, struct sched_task *sched_task, uint32_t cpu, uint64_t now_ns);

/* Brings the waits of all that are watched up to @now_ns. */
void schedule_charge_waiters(struct schedule *schedule, uint64_t now_ns);

/* Its time up to @now_ns. Whoever takes some of it clears that. */
struct spent *schedule_settle(struct schedule *schedule, struct sched_task *sched_task, uint64_t now_ns);
