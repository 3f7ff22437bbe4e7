#include "host/record/targets/preemptors.h"

#include "host/perfdata/record_encode.h"
#include "host/system/procfs.h"

enum {
	COMM_SIZE = 16,
	MOST_CPUS = 1 << 16,
};

struct task_id {
	int32_t pid, tid;
};

struct step {
	enum {
		STEP_SWITCH,
		STEP_PREEMPTION,
		STEP_WAKEUP,
		STEP_MIGRATION,
		STEP_FORK,
		STEP_EXEC,
		STEP_RENAME,
		STEP_EXIT,
	} kind;
	uint32_t cpu;
	uint64_t time_ns;
	struct task_id task;
	union {
		struct task_id other; /* What runs next, or the parent. */
		char comm[COMM_SIZE];
	};
};

struct name {
	char comm[COMM_SIZE]; /* Empty if /proc has to tell. */
	int32_t parent_tid;
	bool is_written; /* This name is. */
	bool tid_is_written; /* Some name for the tid is, which must not pass to another program. */
};

struct vcpu {
	enum {
		VCPU_ASLEEP,
		VCPU_WAITING,
		VCPU_RUNNING
	} state;
	uint32_t cpu;
};

struct cpu {
	struct task_id current; /* 0 while it is idle, or not known. */
	uint32_t waiters;
};

struct preemptors {
	const struct event *event;
	struct preemptor_hooks hooks;
	GArray *steps, *cpus;
	GHashTable *names, *vcpus; /* By tid. */
	GByteArray *out; /* During preemptors_end_drain(). */
};

struct preemptors *preemptors_create(const struct event *event, const struct preemptor_hooks *hooks)
{
	struct preemptors *preemptors = g_new(struct preemptors, 1);

	*preemptors = (struct preemptors){
		.event = event,
		.hooks = *hooks,
		.steps = g_array_new(FALSE, FALSE, sizeof(struct step)),
		.cpus = g_array_new(FALSE, TRUE, sizeof(struct cpu)),
		.names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.vcpus = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	return preemptors;
}

void preemptors_destroy(struct preemptors *preemptors)
{
	g_array_unref(preemptors->steps);
	g_array_unref(preemptors->cpus);
	g_hash_table_unref(preemptors->names);
	g_hash_table_unref(preemptors->vcpus);
	g_free(preemptors);
}

static void add_step(struct preemptors *preemptors, struct step step)
{
	if (step.cpu >= MOST_CPUS)
		return;
	if (step.cpu >= preemptors->cpus->len)
		g_array_set_size(preemptors->cpus, step.cpu + 1);
	g_array_append_val(preemptors->steps, step);
}

void preemptors_add_record(struct preemptors *preemptors, const struct record *record)
{
	const struct task_record *task = &record->task;
	struct step step = { .cpu = record->cpu, .time_ns = record->time_ns };

	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE && record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		step.kind =
			record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STEP_PREEMPTION : STEP_SWITCH;
		step.task = (struct task_id){ record->pid, record->tid };
		step.other = (struct task_id){ task->pid, task->tid };
	} else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
		step.kind = record->type == PERF_RECORD_FORK ? STEP_FORK : STEP_EXIT;
		step.task = (struct task_id){ task->pid, task->tid };
		step.other = (struct task_id){ task->parent_pid, task->parent_tid };
	} else if (record->type == PERF_RECORD_COMM) {
		step.kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? STEP_EXEC : STEP_RENAME;
		step.task = (struct task_id){ record->comm.pid, record->comm.tid };
		g_strlcpy(step.comm, record->comm.comm, sizeof(step.comm));
	} else {
		return;
	}
	add_step(preemptors, step);
}

void preemptors_add_wakeup(struct preemptors *preemptors, uint64_t time_ns, int32_t tid, uint32_t cpu)
{
	add_step(preemptors, (struct step){ STEP_WAKEUP, cpu, time_ns, .task.tid = tid });
}

void preemptors_add_migration(struct preemptors *preemptors, uint64_t time_ns, int32_t tid, uint32_t cpu)
{
	add_step(preemptors, (struct step){ STEP_MIGRATION, cpu, time_ns, .task.tid = tid });
}

static void *entry_for(GHashTable *table, int32_t tid, size_t size)
{
	void *entry = g_hash_table_lookup(table, GINT_TO_POINTER(tid));

	if (!entry)
		g_hash_table_insert(table, GINT_TO_POINTER(tid), entry = g_malloc0(size));
	return entry;
}

static struct cpu *cpu_at(const struct preemptors *preemptors, uint32_t cpu)
{
	return &g_array_index(preemptors->cpus, struct cpu, cpu);
}

static void write_comm(struct preemptors *preemptors, const struct step *step, struct task_id task,
		       const char *comm, uint16_t misc)
{
	struct record record = { PERF_RECORD_COMM, misc,     preemptors->event, step->time_ns,
				 task.pid,	   task.tid, step->cpu };

	record.comm = (struct comm_record){ task.pid, task.tid, comm };
	record_encode(&record, preemptors->out);
}

/* A new thread has its parent's name. /proc may show one that it has taken since. */
static void name_preemptor(struct preemptors *preemptors, const struct step *step, struct task_id task)
{
	if (task.tid <= 0 || task.pid <= 0 ||
	    preemptors->hooks.is_described(preemptors->hooks.context, task.pid))
		return;
	struct name *name = entry_for(preemptors->names, task.tid, sizeof(*name));
	if (name->is_written)
		return;
	g_autofree char *comm = *name->comm	   ? g_strdup(name->comm)
				: name->parent_tid ? procfs_comm(name->parent_tid)
						   : NULL;
	if (!comm)
		comm = procfs_comm(task.tid);
	name->is_written = name->tid_is_written = true;
	if (comm)
		write_comm(preemptors, step, task, comm, 0);
	preemptors->hooks.on_process(preemptors->hooks.context, task.pid, step->time_ns);
}

static void set_state(struct preemptors *preemptors, const struct step *step, struct vcpu *vcpu, int state)
{
	if (vcpu->state == VCPU_WAITING)
		cpu_at(preemptors, vcpu->cpu)->waiters--;
	*vcpu = (struct vcpu){ state, step->cpu };
	if (state != VCPU_WAITING)
		return;
	cpu_at(preemptors, step->cpu)->waiters++;
	name_preemptor(preemptors, step, cpu_at(preemptors, step->cpu)->current);
}

static struct vcpu *find_vcpu(struct preemptors *preemptors, int32_t tid)
{
	if (preemptors->hooks.is_vcpu(preemptors->hooks.context, tid))
		return entry_for(preemptors->vcpus, tid, sizeof(struct vcpu));
	return g_hash_table_lookup(preemptors->vcpus, GINT_TO_POINTER(tid));
}

static void take_switch(struct preemptors *preemptors, const struct step *step)
{
	struct vcpu *leaving = find_vcpu(preemptors, step->task.tid),
		    *next = find_vcpu(preemptors, step->other.tid);
	struct cpu *cpu = cpu_at(preemptors, step->cpu);

	if (cpu->waiters)
		name_preemptor(preemptors, step, step->task);
	cpu->current = step->other;
	if (leaving)
		set_state(preemptors, step, leaving,
			  step->kind == STEP_PREEMPTION ? VCPU_WAITING : VCPU_ASLEEP);
	if (next)
		set_state(preemptors, step, next, VCPU_RUNNING);
	if (cpu->waiters)
		name_preemptor(preemptors, step, step->other);
}

static void take_move(struct preemptors *preemptors, const struct step *step)
{
	struct vcpu *vcpu = find_vcpu(preemptors, step->task.tid);

	if (vcpu && vcpu->state == (step->kind == STEP_WAKEUP ? VCPU_ASLEEP : VCPU_WAITING))
		set_state(preemptors, step, vcpu, VCPU_WAITING);
}

/* Where a named tid passes to another program, the file says so, but not what the new one is called. */
static void take_name(struct preemptors *preemptors, const struct step *step, const char *comm)
{
	struct name *name = entry_for(preemptors->names, step->task.tid, sizeof(*name));

	if (name->tid_is_written && step->kind != STEP_RENAME && step->task.pid == step->task.tid &&
	    !preemptors->hooks.is_described(preemptors->hooks.context, step->task.pid)) {
		g_autofree char *placeholder = g_strdup_printf(":%d", step->task.tid);
		write_comm(preemptors, step, step->task, placeholder, PERF_RECORD_MISC_COMM_EXEC);
		name->tid_is_written = false;
	}
	g_strlcpy(name->comm, comm, sizeof(name->comm));
	name->parent_tid = step->kind == STEP_FORK ? step->other.tid : 0;
	name->is_written = false;
}

static void take_fork(struct preemptors *preemptors, const struct step *step)
{
	const struct name *parent = g_hash_table_lookup(preemptors->names, GINT_TO_POINTER(step->other.tid));
	struct vcpu *earlier = g_hash_table_lookup(preemptors->vcpus, GINT_TO_POINTER(step->task.tid));

	if (earlier)
		set_state(preemptors, step, earlier, VCPU_ASLEEP);
	g_hash_table_remove(preemptors->vcpus, GINT_TO_POINTER(step->task.tid));
	take_name(preemptors, step, parent ? parent->comm : "");
}

static void take_step(struct preemptors *preemptors, const struct step *step)
{
	const struct name *name;

	switch (step->kind) {
	case STEP_SWITCH:
	case STEP_PREEMPTION:
		take_switch(preemptors, step);
		break;
	case STEP_WAKEUP:
	case STEP_MIGRATION:
		take_move(preemptors, step);
		break;
	case STEP_FORK:
		take_fork(preemptors, step);
		break;
	case STEP_EXEC:
	case STEP_RENAME:
		take_name(preemptors, step, step->comm);
		break;
	case STEP_EXIT:
		name = g_hash_table_lookup(preemptors->names, GINT_TO_POINTER(step->task.tid));
		if (name && !name->tid_is_written)
			g_hash_table_remove(preemptors->names, GINT_TO_POINTER(step->task.tid));
		break;
	}
}

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void preemptors_end_drain(struct preemptors *preemptors, GByteArray *out)
{
	preemptors->out = out;
	g_array_sort(preemptors->steps, compare_steps);
	for (size_t i = 0; i < preemptors->steps->len; i++)
		take_step(preemptors, &g_array_index(preemptors->steps, struct step, i));
	g_array_set_size(preemptors->steps, 0);
}
