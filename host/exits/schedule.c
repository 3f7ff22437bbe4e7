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
	GSList *waiters; /* The watched tasks that wait for this CPU. */
};

static void sched_task_destroy(void *pointer)
{
	g_clear_pointer(&((struct sched_task *)pointer)->wait, g_array_unref);
	g_free(pointer);
}

static void cpu_clear(void *pointer)
{
	g_slist_free(((struct cpu *)pointer)->waiters);
}

void schedule_init(struct schedule *schedule, struct threads *threads, const struct lost_intervals *lost,
		   struct quotas *quotas, bool sees_wakes)
{
	*schedule = (struct schedule){ threads,
				       lost,
				       quotas,
				       sees_wakes,
				       .tasks = g_hash_table_new_full(NULL, NULL, NULL, sched_task_destroy),
				       .cpus = g_array_new(FALSE, TRUE, sizeof(struct cpu)) };
	g_array_set_clear_func(schedule->cpus, cpu_clear);
}

void schedule_deinit(struct schedule *schedule)
{
	g_hash_table_unref(schedule->tasks);
	g_array_unref(schedule->cpus);
}

static struct cpu *cpu_at(const struct schedule *schedule, uint32_t cpu)
{
	return cpu_element(schedule->cpus, sizeof(struct cpu), cpu);
}

struct sched_task *schedule_find(const struct schedule *schedule, int32_t tid)
{
	return g_hash_table_lookup(schedule->tasks, GINT_TO_POINTER(tid));
}

G_GNUC_NO_INLINE static struct sched_task *find_or_create(struct schedule *schedule, int32_t tid)
{
	struct sched_task *task = schedule_find(schedule, tid);

	if (!task) {
		task = g_new(struct sched_task, 1);
		*task = (struct sched_task){ tid, .cpu = NO_CPU, .since_ns = schedule->start_ns };
		g_hash_table_insert(schedule->tasks, GINT_TO_POINTER(tid), task);
	}
	return task;
}

struct sched_task *schedule_get(struct schedule *schedule, int32_t tid)
{
	if (!schedule->recent || schedule->recent->tid != tid)
		schedule->recent = find_or_create(schedule, tid);
	return schedule->recent;
}

/* Returns false for a thread that has no quota, or none that is known. */
static bool hold_wait(const struct schedule *schedule, struct sched_task *task, uint64_t start_ns,
		      struct preemptor preemptor)
{
	struct quota_thread *quota = quotas_find(schedule->quotas, task->tid);

	if (!quota || !quota->cgroups->len)
		return false;
	quotas_hold(schedule->quotas, quota, (struct waiter){ task->owner, task->preemptors }, task->cpu,
		    start_ns, preemptor);
	task->spent.held_ns += preemptor.ns;
	return true;
}

void schedule_watch(struct schedule *schedule, struct sched_task *task, GArray *preemptors, void *owner,
		    uint64_t now_ns)
{
	if (task->is_new) {
		task->spent = (struct spent){ 0 };
		task->since_ns = now_ns;
	}
	task->wait = g_array_new(FALSE, FALSE, sizeof(struct preemptor));
	task->preemptors = preemptors;
	task->owner = owner;
	uint64_t earlier_ns = task->spent.waiting_ns;
	if (earlier_ns &&
	    hold_wait(schedule, task, now_ns - earlier_ns, (struct preemptor){ NULL, earlier_ns })) {
		quota_thread_end_wait(quotas_find(schedule->quotas, task->tid), false);
		task->spent.waiting_ns = 0;
	} else if (earlier_ns) {
		preemptors_add(preemptors, NULL, earlier_ns);
	}
	if (task->state == RUN_WAITING)
		cpu_at(schedule, task->cpu)->waiters =
			g_slist_prepend(cpu_at(schedule, task->cpu)->waiters, task);
}

static void charge_wait(const struct schedule *schedule, struct sched_task *task, uint64_t ns)
{
	const struct thread *current = cpu_at(schedule, task->cpu)->current;

	task->waited_ns += ns;
	if (!task->wait) {
		task->spent.waiting_ns += ns;
		return;
	}
	task->idle_ns += current && !current->tid ? ns : 0;
	if (!hold_wait(schedule, task, task->since_ns, (struct preemptor){ current, ns }))
		preemptors_add(task->wait, current, ns);
}

/*
 * Charges the time up to @now_ns to @state. If the task was last seen in another state, records were lost,
 * and the time is unknown.
 */
static inline void charge(const struct schedule *schedule, struct sched_task *task, enum run_state state,
			  uint64_t now_ns)
{
	uint64_t ns = now_ns - MIN(task->since_ns, now_ns);

	if (!ns)
		return;
	if (state == RUN_UNSEEN || (task->state && task->state != state) ||
	    (state != RUN_ASLEEP && lost_intervals_on_cpu(schedule->lost, task->cpu, task->since_ns)) ||
	    (state == RUN_ASLEEP && lost_intervals_anywhere(schedule->lost, task->since_ns)))
		task->spent.unknown_ns += ns;
	else if (state == RUN_WAITING)
		charge_wait(schedule, task, ns);
	else
		*(state == RUN_RUNNING ? &task->spent.running_ns : &task->spent.asleep_ns) += ns;
	task->since_ns = now_ns;
}

static bool cpu_idled(const struct sched_task *task)
{
	return task->idle_ns > (task->was_preempted ? IDLE_AFTER_PREEMPTION_NS : IDLE_AFTER_WAKING_NS);
}

static void settle_wait(const struct schedule *schedule, struct sched_task *task)
{
	bool throttled = cpu_idled(task) && !quotas_find(schedule->quotas, task->tid);

	for (size_t i = 0; task->wait && i < task->wait->len; i++) {
		const struct preemptor *preemptor = &g_array_index(task->wait, struct preemptor, i);
		*(throttled ? &task->spent.throttled_ns : &task->spent.waiting_ns) += preemptor->ns;
		if (!throttled)
			preemptors_add(task->preemptors, preemptor->thread, preemptor->ns);
	}
	if (task->wait)
		g_array_set_size(task->wait, 0);
}

static void move(const struct schedule *schedule, struct sched_task *task, enum run_state state, uint32_t cpu)
{
	if (task->wait && task->state == RUN_WAITING) {
		struct cpu *old = cpu_at(schedule, task->cpu);
		old->waiters = g_slist_remove(old->waiters, task);
		settle_wait(schedule, task);
		struct quota_thread *quota = quotas_find(schedule->quotas, task->tid);
		if (quota)
			quota_thread_end_wait(quota, cpu_idled(task));
	}
	if (task->wait && state == RUN_WAITING)
		cpu_at(schedule, cpu)->waiters = g_slist_prepend(cpu_at(schedule, cpu)->waiters, task);
	task->state = state;
	task->cpu = cpu;
	task->idle_ns = 0;
	task->was_preempted = false;
}

void schedule_forget(struct schedule *schedule, struct sched_task *task)
{
	move(schedule, task, RUN_UNSEEN, NO_CPU);
	schedule->recent = NULL;
	g_hash_table_remove(schedule->tasks, GINT_TO_POINTER(task->tid));
}

void schedule_run(struct schedule *schedule, struct sched_task *task, uint32_t cpu, uint64_t now_ns)
{
	charge(schedule, task, RUN_RUNNING, now_ns);
	if (task->state != RUN_RUNNING || task->cpu != cpu)
		move(schedule, task, RUN_RUNNING, cpu);
}

static void switch_in(struct schedule *schedule, int32_t tid, uint32_t cpu, uint64_t now_ns)
{
	struct sched_task *task = tid > 0 ? schedule_get(schedule, tid) : NULL;

	if (!task || (task->state == RUN_RUNNING && task->cpu == cpu))
		return;
	charge(schedule, task, task->state == RUN_WAITING || schedule->sees_wakes ? RUN_WAITING : RUN_ASLEEP,
	       now_ns);
	move(schedule, task, RUN_RUNNING, cpu);
}

static void switch_out(struct schedule *schedule, const struct record *record, uint64_t now_ns)
{
	struct sched_task *task = record->tid > 0 ? schedule_get(schedule, record->tid) : NULL;
	bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	if (!task)
		return;
	charge(schedule, task, RUN_RUNNING, now_ns);
	move(schedule, task, preempted ? RUN_WAITING : RUN_ASLEEP, record->cpu);
	task->was_preempted = preempted;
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
	struct sched_task *task = schedule_get(schedule, tid);

	if (task->state == RUN_RUNNING || task->state == RUN_WAITING)
		return;
	charge(schedule, task, RUN_ASLEEP, now_ns);
	move(schedule, task, RUN_WAITING, cpu);
}

void schedule_migrate(struct schedule *schedule, int32_t tid, uint32_t cpu, uint64_t now_ns)
{
	struct sched_task *task = schedule_find(schedule, tid);

	if (!task || task->state != RUN_WAITING)
		return;
	charge(schedule, task, RUN_WAITING, now_ns);
	move(schedule, task, RUN_WAITING, cpu);
}

void schedule_charge_waiters(struct schedule *schedule, uint64_t now_ns)
{
	for (size_t i = 0; i < schedule->cpus->len; i++) {
		for (GSList *waiter = g_array_index(schedule->cpus, struct cpu, i).waiters; waiter;
		     waiter = waiter->next)
			charge(schedule, waiter->data, RUN_WAITING, now_ns);
	}
}

struct spent *schedule_settle(struct schedule *schedule, struct sched_task *task, uint64_t now_ns)
{
	if (task->since_ns < now_ns)
		charge(schedule, task, task->state, now_ns);
	if (task->state == RUN_WAITING)
		settle_wait(schedule, task);
	return &task->spent;
}
