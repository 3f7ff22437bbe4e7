#include "host/exits/schedule.h"

/*
 * The kernel leaves a CPU idle beside a runnable thread only if that is throttled, or while the CPU wakes up
 * for a thread that was just put on it. In a recording without quotas this is the only sign of throttling.
 */
enum {
	IDLE_AFTER_PREEMPTION_NS = 200000,
	IDLE_AFTER_WAKING_NS = 10000000,
};

struct cpu {
	const struct thread *current; /* Or NULL. */
	GSList *waiters; /* Only those that are watched. */
};

static void runner_destroy(void *pointer)
{
	g_clear_pointer(&((struct runner *)pointer)->wait, g_array_unref);
	g_free(pointer);
}

static void cpu_clear(void *pointer)
{
	g_slist_free(((struct cpu *)pointer)->waiters);
}

void schedule_init(struct schedule *schedule, struct threads *threads, const struct blind_spots *spots,
		   struct quotas *quotas, bool sees_wakes)
{
	*schedule = (struct schedule){ threads,
				       spots,
				       quotas,
				       sees_wakes,
				       .runners = g_hash_table_new_full(NULL, NULL, NULL, runner_destroy),
				       .cpus = g_array_new(FALSE, TRUE, sizeof(struct cpu)) };
	g_array_set_clear_func(schedule->cpus, cpu_clear);
}

void schedule_deinit(struct schedule *schedule)
{
	g_hash_table_unref(schedule->runners);
	g_array_unref(schedule->cpus);
}

static struct cpu *cpu_at(const struct schedule *schedule, uint32_t cpu)
{
	return cpu_element(schedule->cpus, sizeof(struct cpu), cpu);
}

struct runner *schedule_find(const struct schedule *schedule, int32_t tid)
{
	return g_hash_table_lookup(schedule->runners, GINT_TO_POINTER(tid));
}

struct runner *schedule_runner(struct schedule *schedule, int32_t tid)
{
	if (!schedule->recent || schedule->recent->tid != tid)
		schedule->recent = schedule_find(schedule, tid);
	if (!schedule->recent) {
		schedule->recent = g_new(struct runner, 1);
		*schedule->recent = (struct runner){ tid, .cpu = NO_CPU, .since_ns = schedule->start_ns };
		g_hash_table_insert(schedule->runners, GINT_TO_POINTER(tid), schedule->recent);
	}
	return schedule->recent;
}

/* Returns false for a thread that has no quota, or none that is known. */
static bool hold_wait(const struct schedule *schedule, struct runner *runner, uint64_t start_ns,
		      struct rival rival)
{
	struct quota_thread *quota = quotas_find(schedule->quotas, runner->tid);

	if (!quota || !quota->cgroups->len)
		return false;
	quotas_hold(schedule->quotas, quota, (struct waiter){ runner->owner, runner->rivals }, runner->cpu,
		    start_ns, rival);
	runner->spent.held_ns += rival.ns;
	return true;
}

void schedule_watch(struct schedule *schedule, struct runner *runner, GArray *rivals, void *owner,
		    uint64_t now_ns)
{
	if (runner->is_new) {
		runner->spent = (struct spent){ 0 };
		runner->since_ns = now_ns;
	}
	runner->wait = g_array_new(FALSE, FALSE, sizeof(struct rival));
	runner->rivals = rivals;
	runner->owner = owner;
	uint64_t earlier_ns = runner->spent.waiting_ns;
	if (earlier_ns &&
	    hold_wait(schedule, runner, now_ns - earlier_ns, (struct rival){ NULL, earlier_ns })) {
		quota_thread_end_wait(quotas_find(schedule->quotas, runner->tid), false);
		runner->spent.waiting_ns = 0;
	} else if (earlier_ns) {
		rivals_add(rivals, NULL, earlier_ns);
	}
	if (runner->state == RUN_WAITING)
		cpu_at(schedule, runner->cpu)->waiters =
			g_slist_prepend(cpu_at(schedule, runner->cpu)->waiters, runner);
}

static void charge_wait(const struct schedule *schedule, struct runner *runner, uint64_t ns)
{
	const struct thread *current = cpu_at(schedule, runner->cpu)->current;

	runner->waited_ns += ns;
	if (!runner->wait) {
		runner->spent.waiting_ns += ns;
		return;
	}
	runner->idle_ns += current && !current->tid ? ns : 0;
	if (!hold_wait(schedule, runner, runner->since_ns, (struct rival){ current, ns }))
		rivals_add(runner->wait, current, ns);
}

/* Charges the time up to now to @state.
 * One that contradicts what was last seen means that records were lost. */
static inline void charge(const struct schedule *schedule, struct runner *runner, enum run_state state,
			  uint64_t now_ns)
{
	uint64_t ns = now_ns - MIN(runner->since_ns, now_ns);

	if (!ns)
		return;
	if (state == RUN_UNSEEN || (runner->state && runner->state != state) ||
	    (state != RUN_ASLEEP && blind_spots_on_cpu(schedule->spots, runner->cpu, runner->since_ns)) ||
	    (state == RUN_ASLEEP && blind_spots_anywhere(schedule->spots, runner->since_ns)))
		runner->spent.unknown_ns += ns;
	else if (state == RUN_WAITING)
		charge_wait(schedule, runner, ns);
	else
		*(state == RUN_RUNNING ? &runner->spent.running_ns : &runner->spent.asleep_ns) += ns;
	runner->since_ns = now_ns;
}

static bool cpu_idled(const struct runner *runner)
{
	return runner->idle_ns > (runner->was_preempted ? IDLE_AFTER_PREEMPTION_NS : IDLE_AFTER_WAKING_NS);
}

static void settle_wait(const struct schedule *schedule, struct runner *runner)
{
	bool throttled = cpu_idled(runner) && !quotas_find(schedule->quotas, runner->tid);

	for (size_t i = 0; runner->wait && i < runner->wait->len; i++) {
		const struct rival *rival = &g_array_index(runner->wait, struct rival, i);
		*(throttled ? &runner->spent.throttled_ns : &runner->spent.waiting_ns) += rival->ns;
		if (!throttled)
			rivals_add(runner->rivals, rival->thread, rival->ns);
	}
	if (runner->wait)
		g_array_set_size(runner->wait, 0);
}

static void move(const struct schedule *schedule, struct runner *runner, enum run_state state, uint32_t cpu)
{
	if (runner->wait && runner->state == RUN_WAITING) {
		struct cpu *old = cpu_at(schedule, runner->cpu);
		old->waiters = g_slist_remove(old->waiters, runner);
		settle_wait(schedule, runner);
		struct quota_thread *quota = quotas_find(schedule->quotas, runner->tid);
		if (quota)
			quota_thread_end_wait(quota, cpu_idled(runner));
	}
	if (runner->wait && state == RUN_WAITING)
		cpu_at(schedule, cpu)->waiters = g_slist_prepend(cpu_at(schedule, cpu)->waiters, runner);
	runner->state = state;
	runner->cpu = cpu;
	runner->idle_ns = 0;
	runner->was_preempted = false;
}

void schedule_forget(struct schedule *schedule, struct runner *runner)
{
	move(schedule, runner, RUN_UNSEEN, NO_CPU);
	schedule->recent = NULL;
	g_hash_table_remove(schedule->runners, GINT_TO_POINTER(runner->tid));
}

void schedule_run(struct schedule *schedule, struct runner *runner, uint32_t cpu, uint64_t now_ns)
{
	charge(schedule, runner, RUN_RUNNING, now_ns);
	if (runner->state != RUN_RUNNING || runner->cpu != cpu)
		move(schedule, runner, RUN_RUNNING, cpu);
}

static void switch_in(struct schedule *schedule, int32_t tid, uint32_t cpu, uint64_t now_ns)
{
	struct runner *runner = tid > 0 ? schedule_runner(schedule, tid) : NULL;

	if (!runner || (runner->state == RUN_RUNNING && runner->cpu == cpu))
		return;
	charge(schedule, runner,
	       runner->state == RUN_WAITING || schedule->sees_wakes ? RUN_WAITING : RUN_ASLEEP, now_ns);
	move(schedule, runner, RUN_RUNNING, cpu);
}

static void switch_out(struct schedule *schedule, const struct record *record, uint64_t now_ns)
{
	struct runner *runner = record->tid > 0 ? schedule_runner(schedule, record->tid) : NULL;
	bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	if (!runner)
		return;
	charge(schedule, runner, RUN_RUNNING, now_ns);
	move(schedule, runner, preempted ? RUN_WAITING : RUN_ASLEEP, record->cpu);
	runner->was_preempted = preempted;
}

static const struct thread *thread_of(const struct schedule *schedule, int32_t pid, int32_t tid, uint32_t cpu)
{
	return tid < 0 ? NULL : threads_get(schedule->threads, pid, tid, cpu);
}

void schedule_switch(struct schedule *schedule, const struct record *record, uint64_t now_ns)
{
	bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT,
	     wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	struct cpu *cpu = cpu_at(schedule, record->cpu);

	if (!out) {
		switch_in(schedule, record->tid, record->cpu, now_ns);
		return;
	}
	if (wide && !cpu->current)
		cpu->current = thread_of(schedule, record->pid, record->tid, record->cpu);
	for (GSList *waiter = cpu->waiters; waiter; waiter = waiter->next)
		charge(schedule, waiter->data, RUN_WAITING, now_ns);
	switch_out(schedule, record, now_ns);
	if (!wide)
		return;
	switch_in(schedule, record->task.tid, record->cpu, now_ns);
	cpu_at(schedule, record->cpu)->current =
		thread_of(schedule, record->task.pid, record->task.tid, record->cpu);
}

/* A thread can be woken before it has left its CPU, or after it was preempted on its way to sleep. */
void schedule_wake(struct schedule *schedule, int32_t tid, uint32_t cpu, uint64_t now_ns)
{
	struct runner *runner = schedule_runner(schedule, tid);

	if (runner->state == RUN_RUNNING || runner->state == RUN_WAITING)
		return;
	charge(schedule, runner, RUN_ASLEEP, now_ns);
	move(schedule, runner, RUN_WAITING, cpu);
}

void schedule_migrate(struct schedule *schedule, int32_t tid, uint32_t cpu, uint64_t now_ns)
{
	struct runner *runner = schedule_find(schedule, tid);

	if (!runner || runner->state != RUN_WAITING)
		return;
	charge(schedule, runner, RUN_WAITING, now_ns);
	move(schedule, runner, RUN_WAITING, cpu);
}

void schedule_charge_waiters(struct schedule *schedule, uint64_t now_ns)
{
	for (size_t i = 0; i < schedule->cpus->len; i++) {
		for (GSList *waiter = g_array_index(schedule->cpus, struct cpu, i).waiters; waiter;
		     waiter = waiter->next)
			charge(schedule, waiter->data, RUN_WAITING, now_ns);
	}
}

struct spent *schedule_settle(struct schedule *schedule, struct runner *runner, uint64_t now_ns)
{
	if (runner->since_ns < now_ns)
		charge(schedule, runner, runner->state, now_ns);
	if (runner->state == RUN_WAITING)
		settle_wait(schedule, runner);
	return &runner->spent;
}
