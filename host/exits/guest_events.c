#include "host/exits/guest_events.h"

#include "host/base/clock.h"
#include "host/base/text.h"
#include "host/machine/machine_notes.h"
#include "host/perfdata/chain.h"

/* A guest whose own guest has failed takes a moment to report that. */
#define REPORTING_NS (SECOND_NS / 10)

enum {
	MOST_VCPUS = 1 << 14 /* Past it, the events so far are forgotten. */
};

void guest_events_init(struct guest_events *events, struct stacks *stacks)
{
	*events = (struct guest_events){ stacks, .vcpus = g_ptr_array_new_with_free_func(g_free),
					 .ends = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	intern_init(&events->keys, 2, 0);
}

void guest_events_deinit(struct guest_events *events)
{
	intern_deinit(&events->keys);
	g_ptr_array_unref(events->vcpus);
	g_hash_table_unref(events->ends);
}

static struct vcpu_events *vcpu_of(struct guest_events *events, const struct thread *thread)
{
	if (events->vcpus->len == MOST_VCPUS) {
		intern_deinit(&events->keys);
		intern_init(&events->keys, 2, 0);
		g_ptr_array_set_size(events->vcpus, 0);
	}
	uint32_t id = intern_add(&events->keys,
				 (uint64_t[]){ (uintptr_t)thread->process,
					       intern_pair(thread->vm_number, (uint32_t)thread->vcpu) });
	if (id == events->vcpus->len)
		g_ptr_array_add(events->vcpus, g_new0(struct vcpu_events, 1));
	return events->vcpus->pdata[id];
}

static struct attributed locate(struct stacks *stacks, struct thread *thread, struct cursor chain)
{
	static const struct event no_event;
	struct record sample = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_GUEST_KERNEL, &no_event,
				 .sample = { .ip = cursor_peek_u64(&chain, sizeof(uint64_t), CONTEXT_CUT),
					     .callchain = chain } };
	struct attributed at = { thread->id, NO_LOCATION, NO_STACK, .cpu = NO_CPU };
	struct location_key key;

	if (address_is_marker(sample.sample.ip))
		return at;
	thread->guest_task = NULL;
	locations_find(stacks->locations, thread, SPACE_GUEST_KERNEL, sample.sample.ip, LOCATION_EXACT, &key);
	locations_add(stacks->locations, &key, 1, &at.location);
	at.callers = stacks_add_callers(stacks, &sample, thread, NO_STACK);
	return at;
}

static struct guest_event keep(struct stacks *stacks, struct thread *thread, uint64_t time_ns,
			       struct event_note note)
{
	GStringChunk *strings = stacks->locations->machines->strings;
	struct attributed at = locate(stacks, thread, note.chain);

	note.ucall = text_intern(strings, note.ucall);
	note.expression = text_intern(strings, note.expression);
	note.message = text_intern(strings, note.message);
	note.file = text_intern(strings, note.file);
	note.chain = (struct cursor){ 0 };
	return (struct guest_event){ note, time_ns, at };
}

/* A test may expect a failure and go on. An ELF file's guest that runs after one has been reset. */
static void add_event(struct guest_events *events, struct thread *thread, uint64_t time_ns,
		      const struct event_note *note)
{
	struct vcpu_events *vcpu = vcpu_of(events, thread);
	bool is_failure = note->kind >= EVENT_ASSERTION;

	vcpu->thread = thread;
	vcpu->last_ns = time_ns;
	vcpu->is_halted = note->kind == EVENT_HALTED;
	bool is_being_reported = vcpu->failure.note.kind == EVENT_TRIPLE_FAULT && note->kind != EVENT_UCALL &&
				 time_ns < vcpu->failure.time_ns + REPORTING_NS;
	if (!(note->flags & EVENT_IS_OF_ELF) && !is_being_reported)
		vcpu->failure.time_ns = 0;
	if (is_failure && !vcpu->failure.time_ns)
		vcpu->failure = keep(events->stacks, thread, time_ns, *note);
	else if (!is_failure && note->kind != EVENT_UCALL)
		vcpu->glimpses[vcpu->glimpse_count++ % KEPT_GLIMPSES] =
			keep(events->stacks, thread, time_ns, *note);
}

static void add_end(struct guest_events *events, const struct note *note, struct process_end end)
{
	struct machines *machines = events->stacks->locations->machines;

	end.note.no_events = text_intern(machines->strings, end.note.no_events);
	if (note->pid == HOST_PID)
		events->command = end;
	else
		g_hash_table_insert(events->ends, threads_process(&machines->host->threads, note->pid),
				    g_memdup2(&end, sizeof(end)));
}

void guest_events_add(struct guest_events *events, const struct note *note)
{
	const struct machines *machines = events->stacks->locations->machines;
	struct end_note end;
	struct event_note event;

	if (note->kind == NOTE_PROCESS_END && end_note_decode(note, &end))
		add_end(events, note, (struct process_end){ end, note->time_ns });
	struct thread *thread =
		note->kind == NOTE_EVENT && event_note_decode(note, &event) && event.kind < EVENT_KINDS
			? machine_notes_thread(machines, note, event.tid)
			: NULL;
	if (thread)
		add_event(events, thread, note->time_ns, &event);
}
