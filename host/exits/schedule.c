#include "host/exits/schedule.h"

/*
 * The kernel has no event for throttling. But it leaves a CPU idle beside a runnable thread only then, or
 * while the CPU wakes up for a thread that was just put on it.
 */
enum {
	IDLE_AFTER_PREEMPTION_NS = 200000,
	IDLE_AFTER_WAKING_NS = 10000000,
	RIVALS_SEARCHED = 64,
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
		   bool sees_wakes)
{
	*schedule = (struct schedule){ threads, spots, sees_wakes,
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

/* A thread may have several elements: the search is short, so that a host with many threads costs no more. */
static void add_rival(GArray *rivals, const struct thread *thread, uint64_t ns)
{
	for (size_t i = rivals->len; i-- && rivals->len - i <= RIVALS_SEARCHED;) {
		struct rival *rival = &g_array_index(rivals, struct rival, i);
		if (rival->thread == thread) {
			rival->ns += ns;
			return;
		}
	}
	g_array_append_vals(rivals, &(struct rival){ thread, ns }, 1);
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
	if (runner->spent.waiting_ns)
		add_rival(rivals, NULL, runner->spent.waiting_ns);
	if (runner->state == RUN_WAITING)
		cpu_at(schedule, runner->cpu)->waiters =
			g_slist_prepend(cpu_at(schedule, runner->cpu)->waiters, runner);
}

static void charge_wait(const struct schedule *schedule, struct runner *runner, uint64_t ns)
{
	const struct thread *current = cpu_at(schedule, runner->cpu)->current;

	if (!runner->wait) {
		runner->spent.waiting_ns += ns;
		return;
	}
	runner->idle_ns += current && !current->tid ? ns : 0;
	add_rival(runner->wait, current, ns);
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

static void settle_wait(struct runner *runner)
{
	bool throttled =
		runner->idle_ns > (runner->was_preempted ? IDLE_AFTER_PREEMPTION_NS : IDLE_AFTER_WAKING_NS);

	for (size_t i = 0; runner->wait && i < runner->wait->len; i++) {
		const struct rival *rival = &g_array_index(runner->wait, struct rival, i);
		*(throttled ? &runner->spent.throttled_ns : &runner->spent.waiting_ns) += rival->ns;
		if (!throttled)
			add_rival(runner->rivals, rival->thread, rival->ns);
	}
	if (runner->wait)
		g_array_set_size(runner->wait, 0);
}

static void move(const struct schedule *schedule, struct runner *runner, enum run_state state, uint32_t cpu)
{
	if (runner->wait && runner->state == RUN_WAITING) {
		struct cpu *old = cpu_at(schedule, runner->cpu);
		old->waiters = g_slist_remove(old->waiters, runner);
		settle_wait(runner);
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

struct spent *schedule_settle(struct schedule *schedule, struct runner *runner, uint64_t now_ns)
{
	if (runner->since_ns < now_ns)
		charge(schedule, runner, runner->state, now_ns);
	if (runner->state == RUN_WAITING)
		settle_wait(runner);
	return &runner->spent;
}
