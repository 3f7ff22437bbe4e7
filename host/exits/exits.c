#include "host/exits/exits.h"

#include "host/perfdata/notes/vcpu_notes.h"

static void vcpu_destroy(void *pointer)
{
	g_array_unref(((struct vcpu *)pointer)->time.preemptors);
	g_free(((struct vcpu *)pointer)->binned_ns);
	g_free(((struct vcpu *)pointer)->counted);
	g_free(pointer);
}

static void add_stretch(const struct time_bins *bins, struct vcpu *vcpu, int state, uint64_t from_ns,
			uint64_t until_ns)
{
	if (!vcpu->binned_ns)
		vcpu->binned_ns = g_malloc0_n(TIME_BINS, sizeof(*vcpu->binned_ns));
	for (uint32_t bin = time_bin_of(bins, from_ns); from_ns < until_ns; bin++) {
		uint64_t to_ns = bin + 1 == TIME_BINS
					 ? until_ns
					 : MIN(until_ns, bins->start_ns + (bin + 1) * bins->width_ns);
		vcpu->binned_ns[bin][state] += (double)(to_ns - from_ns);
		from_ns = to_ns;
	}
}

static void take_wait(void *context, void *owner, enum wait_cause cause, uint64_t start_ns, uint64_t ns)
{
	static const enum vcpu_state states[] = { [WAIT_THROTTLED] = STATE_THROTTLED,
						  [WAIT_BEHIND_TASKS] = STATE_WAITING,
						  [WAIT_UNKNOWN] = STATE_UNKNOWN };
	const struct exits *exits = context;
	struct vcpu *vcpu = owner;

	vcpu->time.ns[states[cause]] += ns;
	vcpu->time.released_ns += ns;
	if (!exits->bins.width_ns)
		return;
	add_stretch(&exits->bins, vcpu, states[cause], start_ns, start_ns + ns);
	vcpu->spread_ns[states[cause]] += ns;
}

struct exits *exits_create(const struct recording *recording, struct stacks *stacks)
{
	struct machines *machines = stacks->locations->machines;
	struct traces traces;

	if (!recording->metadata.tracing_data)
		return NULL;
	traces_init(&traces, &recording->metadata);
	if (!traces.has[TRACE_EXIT]) {
		traces_deinit(&traces);
		return NULL;
	}
	struct exits *exits = g_new(struct exits, 1);
	*exits = (struct exits){ { stacks, traces, .arch = arch_named(recording->metadata.arch) },
				 .vcpus = g_ptr_array_new_with_free_func(vcpu_destroy),
				 .set_aside = g_hash_table_new(NULL, NULL) };
	quotas_init(&exits->quotas, machines->strings, (struct wait_sink){ take_wait, exits });
	causes_init(&exits->context.causes, machines->strings);
	lost_intervals_init(&exits->context.lost, &recording->losses);
	schedule_init(&exits->schedule, &machines->host->threads, &exits->context.lost, &exits->quotas,
		      traces.has[TRACE_WAKE]);
	return exits;
}

void exits_destroy(struct exits *exits)
{
	schedule_deinit(&exits->schedule);
	quotas_deinit(&exits->quotas);
	g_hash_table_unref(exits->set_aside);
	g_ptr_array_unref(exits->vcpus);
	lost_intervals_deinit(&exits->context.lost);
	causes_deinit(&exits->context.causes);
	traces_deinit(&exits->context.traces);
	g_free(exits);
}

void exits_begin(struct exits *exits, const struct exit_sink *sink, uint64_t start_ns, uint64_t end_ns)
{
	exits->context.sink = *sink;
	exits->schedule.start_ns = start_ns;
	exits->end_ns = MAX(start_ns, end_ns);
}

/*
 * Bins the time that @vcpu has gained, backwards from @now_ns. Between two KVM events a thread runs, sleeps
 * and then waits for a CPU, which is the order of the states. take_wait() bins the held waits.
 */
static void add_to_timeline(const struct time_bins *bins, struct vcpu *vcpu, uint64_t now_ns)
{
	if (!bins->width_ns)
		return;
	now_ns -= MIN(vcpu->time.held_ns - vcpu->spread_held_ns, now_ns);
	vcpu->spread_held_ns = vcpu->time.held_ns;
	for (int state = STATE_COUNT; state--;) {
		uint64_t from_ns = now_ns - MIN(vcpu->time.ns[state] - vcpu->spread_ns[state], now_ns);
		add_stretch(bins, vcpu, state, from_ns, now_ns);
		vcpu->spread_ns[state] = vcpu->time.ns[state];
		now_ns = from_ns;
	}
}

static struct vcpu *add_vcpu(struct exits *exits)
{
	struct vcpu *vcpu = g_new0(struct vcpu, 1);

	vcpu->time.preemptors = g_array_new(FALSE, FALSE, sizeof(struct preemptor));
	g_ptr_array_add(exits->vcpus, vcpu);
	return vcpu;
}

/* The thread's time so far is the vCPU's. */
static void end_vcpu(struct exits *exits, struct sched_task *task, uint64_t now_ns)
{
	struct vcpu *vcpu = task->owner;

	vcpu_time_add(&vcpu->time, &exits->context.traces, schedule_settle(&exits->schedule, task, now_ns));
	vcpu_time_repay(&vcpu->time);
	add_to_timeline(&exits->bins, vcpu, now_ns);
	pairing_end(&vcpu->pairing, &exits->context);
	vcpu->has_ended = true;
}

static void turn_to(struct exits *exits, struct sched_task *task, const struct thread *thread,
		    uint64_t now_ns)
{
	struct vcpu *last = task->owner, *next = g_hash_table_lookup(exits->set_aside, thread);

	end_vcpu(exits, task, now_ns);
	g_hash_table_insert(exits->set_aside, (void *)last->time.thread, last);
	g_hash_table_remove(exits->set_aside, thread);
	next = next ? next : add_vcpu(exits);
	next->has_ended = false;
	next->time.phase = last->time.phase;
	task->owner = next;
	task->preemptors = next->time.preemptors;
}

static struct vcpu *vcpu_of(struct exits *exits, struct sched_task *task, struct thread *thread,
			    uint64_t now_ns)
{
	const struct thread *last = task->owner ? ((struct vcpu *)task->owner)->time.thread : NULL;

	if (!last) {
		struct vcpu *vcpu = add_vcpu(exits);
		machines_guest_of(exits->context.stacks->locations->machines, thread->process);
		schedule_watch(&exits->schedule, task, vcpu->time.preemptors, vcpu, now_ns);
	} else if (last != thread && last->first_id == thread->first_id) {
		turn_to(exits, task, thread, now_ns);
	}
	((struct vcpu *)task->owner)->time.thread = thread;
	return task->owner;
}

static void observe_kvm(struct exits *exits, struct trace trace, uint64_t now_ns)
{
	const struct record *record = trace.record;
	struct thread *thread = threads_get(exits->schedule.threads, record->pid, record->tid, record->cpu);
	struct sched_task *task = schedule_get(&exits->schedule, record->tid);
	struct vcpu *vcpu = task->owner;
	int32_t id = trace_has(trace, FIELD_VCPU) ? (int32_t)trace_get(trace, FIELD_VCPU) : NO_VCPU;

	if (id >= 0 && thread->tid > 0 && (!thread->has_run || thread->vcpu_id != id))
		thread = machines_run_vcpu(exits->context.stacks->locations->machines, thread, 0, id);
	if (G_UNLIKELY(!vcpu || vcpu->time.thread != thread))
		vcpu = vcpu_of(exits, task, thread, now_ns);
	thread->sampled = true;
	exits->guest_flag_is_loose |=
		exits->context.arch->guest_flag_outlasts_exit && trace.layout->kind == TRACE_ENTRY;
	vcpu->pairing.waited_ns = task->waited_ns;
	vcpu->pairing.awaits_page =
		vcpu->time.absent_pages || (vcpu->pairing.awaits_page && trace.layout->kind != TRACE_EXIT);
	pairing_step(&vcpu->pairing, &exits->context, thread, trace);
	if (trace.layout->kind == TRACE_STACK)
		return;
	schedule_run(&exits->schedule, task, record->cpu, now_ns);
	vcpu_time_step(&vcpu->time, &exits->context.traces, schedule_settle(&exits->schedule, task, now_ns),
		       trace);
	add_to_timeline(&exits->bins, vcpu, now_ns);
	vcpu->time.in_fault = vcpu->pairing.is_open && vcpu->pairing.exit.fault.kind == FAULT_MEMORY &&
			      !vcpu->pairing.cause.access.device;
	if (trace.layout->kind == TRACE_EXIT || (trace.layout->kind == TRACE_WAIT && vcpu->pairing.is_open))
		vcpu->time.in_halt = vcpu->pairing.exit.is_halt;
}

/* A thread's last counts come at its last switch, after the record of its end. NULL if it is not recorded. */
static struct vcpu *find_counted(const struct exits *exits, int32_t tid)
{
	const struct sched_task *task = schedule_find(&exits->schedule, tid);

	if (task && task->owner)
		return task->owner;
	for (guint i = exits->vcpus->len; i--;) {
		struct vcpu *vcpu = exits->vcpus->pdata[i];
		if (vcpu->has_ended && vcpu->time.thread->tid == tid)
			return vcpu;
	}
	return NULL;
}

static void observe_counts(struct exits *exits, const struct record *sample)
{
	struct vcpu *vcpu = find_counted(exits, sample->tid);

	if (!vcpu)
		return;
	if (!vcpu->counted)
		vcpu->counted = g_new0(struct counted_exits, 1);
	counted_exits_take(vcpu->counted, sample, &vcpu->pairing, &exits->context, &vcpu->time);
	if (vcpu->has_ended)
		vcpu_time_repay(&vcpu->time);
}

static void observe_sample(struct exits *exits, const struct record *record, uint64_t now_ns)
{
	const struct traces *traces = &exits->context.traces;

	if (record->event->index >= traces->count)
		return;
	struct trace trace = { record, &traces->layouts[record->event->index] };
	enum trace_kind kind = trace.layout->kind;
	if (kind == TRACE_COUNTS)
		observe_counts(exits, record);
	else if (kind != TRACE_WAKE && kind != TRACE_MIGRATE && kind != TRACE_NONE)
		observe_kvm(exits, trace, now_ns);
	else if (kind != TRACE_NONE && traces->has_switches)
		(kind == TRACE_WAKE ? schedule_wake : schedule_migrate)(
			&exits->schedule, (int32_t)trace_get(trace, FIELD_TID),
			(uint32_t)trace_get(trace, FIELD_CPU), now_ns);
}

static void end_thread(struct exits *exits, int32_t tid, uint64_t now_ns)
{
	struct sched_task *task = schedule_find(&exits->schedule, tid);

	if (task && task->owner)
		end_vcpu(exits, task, now_ns);
	if (task)
		schedule_forget(&exits->schedule, task);
}

static void begin_thread(struct exits *exits, int32_t tid, uint64_t now_ns)
{
	end_thread(exits, tid, now_ns);
	schedule_get(&exits->schedule, tid)->is_new = true;
}

static void observe_msr(struct exits *exits, const struct record *record)
{
	struct msr_note msr;
	struct pairing *open = msr_note_decode(record->note, &msr) ? exits_open_on(exits, msr.tid) : NULL;

	if (open)
		pairing_add_msr(open, &exits->context,
				(struct access){ DEVICE_MSR, msr.is_write, msr.number }, record);
}

void exits_observe(struct exits *exits, const struct record *record)
{
	uint64_t now_ns = CLAMP(record->time_ns, exits->schedule.start_ns, exits->end_ns);

	lost_intervals_advance(&exits->context.lost, record->time_ns);
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		observe_sample(exits, record, now_ns);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		schedule_switch(&exits->schedule, record, now_ns);
		break;
	case PERF_RECORD_FORK:
		if (!(record->misc & PERF_RECORD_MISC_FORK_EXEC) && record->time_ns)
			begin_thread(exits, record->task.tid, now_ns);
		break;
	case PERF_RECORD_COMM:
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			begin_thread(exits, record->comm.tid, now_ns);
		break;
	case PERF_RECORD_EXIT:
		end_thread(exits, record->task.tid, now_ns);
		break;
	case RECORD_NOTE:
		if (record->note->kind == NOTE_QUOTA) {
			schedule_charge_waiters(&exits->schedule, now_ns);
			quotas_apply(&exits->quotas, record->note);
		} else if (record->note->kind == NOTE_MSR) {
			observe_msr(exits, record);
		}
		break;
	default:
		break;
	}
}

const char *exits_access_name(const struct exits *exits, struct access access)
{
	const struct arch_exits *arch = exits->context.traces.arch;

	return arch->access_name ? arch->access_name(access) : NULL;
}

struct pairing *exits_open_on(struct exits *exits, int32_t tid)
{
	const struct sched_task *task = schedule_find(&exits->schedule, tid);
	struct pairing *pairing = task && task->owner ? &((struct vcpu *)task->owner)->pairing : NULL;

	return pairing && pairing->is_open &&
			       !lost_intervals_on_cpu(&exits->context.lost, task->cpu, pairing->exit.time_ns)
		       ? pairing
		       : NULL;
}

/* A vCPU thread with no KVM event is known by its comm. Had it run, the timer would have caused an exit. */
static void add_silent_vcpus(struct exits *exits)
{
	const struct threads *threads = exits->schedule.threads;

	for (uint32_t id = 0; id < threads->all->len; id++) {
		struct thread *thread = threads->all->pdata[id];
		if (thread->vcpu == NO_VCPU || thread->exited || !thread->process->guest ||
		    !thread->process->guest->is_recorded)
			continue;
		struct sched_task *task = schedule_get(&exits->schedule, thread->tid);
		if (task->state == RUN_UNSEEN && exits->context.traces.has_switches &&
		    exits->context.traces.has_timer)
			task->state = RUN_ASLEEP;
		vcpu_of(exits, task, thread, exits->end_ns);
	}
}

void exits_settle(struct exits *exits, bool for_good)
{
	add_silent_vcpus(exits);
	for (size_t i = 0; i < exits->vcpus->len; i++) {
		struct vcpu *vcpu = exits->vcpus->pdata[i];
		if (vcpu->has_ended)
			continue;
		struct sched_task *task = schedule_get(&exits->schedule, vcpu->time.thread->tid);
		vcpu_time_add(&vcpu->time, &exits->context.traces,
			      schedule_settle(&exits->schedule, task, exits->end_ns));
		vcpu_time_repay(&vcpu->time);
		add_to_timeline(&exits->bins, vcpu, exits->end_ns);
		if (for_good)
			pairing_end(&vcpu->pairing, &exits->context);
	}
	if (for_good)
		quotas_finish(&exits->quotas);
}

void exits_forget_times(struct exits *exits)
{
	g_hash_table_remove_all(exits->set_aside);
	for (guint i = exits->vcpus->len; i--;) {
		struct vcpu *vcpu = exits->vcpus->pdata[i];
		memset(vcpu->time.ns, 0, sizeof(vcpu->time.ns));
		vcpu->pairing.short_halts = vcpu->pairing.short_halts_ns = 0;
		g_array_set_size(vcpu->time.preemptors, 0);
		if (vcpu->has_ended && vcpu->time.released_ns == vcpu->time.held_ns)
			g_ptr_array_remove_index(exits->vcpus, i);
	}
}
