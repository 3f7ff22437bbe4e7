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
	bool is_new; /* Created during the recording: its time counts only from schedule_watch(). */
	enum run_state {
		RUN_UNSEEN,
		RUN_RUNNING,
		RUN_ASLEEP,
		RUN_WAITING,
	} state;
	uint32_t cpu;
	uint64_t since_ns;
	struct spent spent; /* Since the caller of schedule_settle() last cleared it. */
	uint64_t waited_ns; /* The total, whether behind other tasks or throttled. */

	bool was_preempted; /* This and the next two describe the current wait. */
	uint64_t idle_ns;
	GArray *wait; /* struct preemptor. NULL unless the task is watched. */
	GArray *preemptors;
	void *owner; /* From schedule_watch(). */
};

struct schedule {
	struct threads *threads; /* Borrowed, like the next two. */
	const struct lost_intervals *lost;
	struct quotas *quotas;
	bool sees_wakes;
	uint64_t start_ns;
	GHashTable *tasks; /* By tid. */
	GArray *cpus;
	struct sched_task *recent;
};

void schedule_init(struct schedule *schedule, struct threads *threads, const struct lost_intervals *lost,
		   struct quotas *quotas, bool sees_wakes);
void schedule_deinit(struct schedule *schedule);

struct sched_task *schedule_get(struct schedule *schedule, int32_t tid); /* Made if need be. */
struct sched_task *schedule_find(const struct schedule *schedule, int32_t tid); /* Or NULL. */
void schedule_forget(struct schedule *schedule, struct sched_task *task);

/* From now on the task's preemptors are added to @preemptors, which is borrowed. */
void schedule_watch(struct schedule *schedule, struct sched_task *task, GArray *preemptors, void *owner,
		    uint64_t now_ns);

void schedule_switch(struct schedule *schedule, const struct record *record, uint64_t now_ns);
void schedule_wake(struct schedule *schedule, int32_t tid, uint32_t cpu, uint64_t now_ns);
void schedule_migrate(struct schedule *schedule, int32_t tid, uint32_t cpu, uint64_t now_ns);
/* An event shows that @task runs on @cpu. */
void schedule_run(struct schedule *schedule, struct sched_task *task, uint32_t cpu, uint64_t now_ns);

/* Brings the waits of all watched tasks up to @now_ns. */
void schedule_charge_waiters(struct schedule *schedule, uint64_t now_ns);

/* The task's time up to @now_ns. The caller clears the parts that it takes. */
struct spent *schedule_settle(struct schedule *schedule, struct sched_task *task, uint64_t now_ns);
