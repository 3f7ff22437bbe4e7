#include "host/analysis/exits/verdicts.h"

#include "host/base/clock.h"
#include "host/symbols/dwarf/source_files.h"

#include <signal.h>

#define STILL_RUNNING_NS SECOND_NS /* How long before its end a guest that ran on has had a glimpse. */

enum {
	STATUS_TIMED_OUT = 124, /* Of timeout(1). */
	MOST_VERDICTS = 1000,
};

static void verdict_clear(void *verdict)
{
	g_array_unref(((struct verdict *)verdict)->stack);
}

static uint32_t location_at(const GArray *stack, size_t index)
{
	return g_array_index(stack, uint32_t, index);
}

/* The recorded command's, unless the process's own is known. */
static const struct process_end *end_of(const struct guest_events *events, const struct thread *thread)
{
	const struct process_end *own = g_hash_table_lookup(events->ends, thread->process);

	return own ? own : &events->command;
}

static bool has_passed(const struct process_end *end)
{
	return end->time_ns && !end->note.was_stopped && !end->note.status;
}

static bool was_killed(const struct process_end *end)
{
	static const uint32_t signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGALRM, SIGTERM, SIGXCPU };
	bool is_signalled = false;

	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		is_signalled |= end->note.status == STATUS_SIGNALLED + signals[i];
	return end->note.was_stopped || is_signalled || end->note.status == STATUS_TIMED_OUT;
}

static const struct vcpu_events *vcpu_at(const struct guest_events *events, size_t index)
{
	return events->vcpus->pdata[index];
}

/* By process: the vCPU with the last event in the last of its VMs. */
static GHashTable *find_last_vms(const struct guest_events *events)
{
	GHashTable *last = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < events->vcpus->len; i++) {
		const struct vcpu_events *vcpu = vcpu_at(events, i),
					 *other = g_hash_table_lookup(last, vcpu->thread->process);
		if (!other || vcpu->thread->vm_number > other->thread->vm_number ||
		    (vcpu->thread->vm_number == other->thread->vm_number && vcpu->last_ns > other->last_ns))
			g_hash_table_insert(last, vcpu->thread->process, (void *)vcpu);
	}
	return last;
}

static bool is_superseded(GHashTable *last_vms, const struct vcpu_events *vcpu)
{
	const struct vcpu_events *last = g_hash_table_lookup(last_vms, vcpu->thread->process);

	return last->thread->vm_number > vcpu->thread->vm_number && last->last_ns > vcpu->last_ns;
}

static const char *base_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* An assertion names its own file. */
static size_t find_place(struct names *names, const struct verdict *verdict)
{
	const char *file = verdict->event.note.file;
	size_t index = 0;

	for (; index + 1 < verdict->stack->len &&
	       names_frame(names, location_at(verdict->stack, index))->is_inlined;
	     index++) {
		const char *path = names_source(names, location_at(verdict->stack, index)).path;
		if (!path ||
		    (*file ? g_str_equal(base_name(path), base_name(file)) : !g_str_has_suffix(path, ".h")))
			break;
	}
	return index;
}

/* A source that is newer than its program may have other lines. */
static const char *read_source(const struct pipeline *pipeline, const struct binary *binary, const char *path,
			       int line)
{
	SCOPED(source_files_release) struct source_files *files = source_files_create(NULL);
	const struct source_file *file = source_files_open(files, pipeline->sources->host.root, path);
	g_autofree char *text = file && (!binary->file->modified || file->modified <= binary->file->modified)
					? source_file_line(file, line)
					: NULL;

	return text ? names_format(pipeline->names, "%s", g_strstrip(text)) : NULL;
}

static void add_place(const struct pipeline *pipeline, struct verdict *verdict)
{
	const struct event_note *note = &verdict->event.note;
	uint32_t location = verdict->stack->len
				    ? location_at(verdict->stack, find_place(pipeline->names, verdict))
				    : NO_LOCATION;
	struct source_line line =
		location == NO_LOCATION ? (struct source_line){ 0 } : names_source(pipeline->names, location);

	if (*note->file) {
		line.path = line.path && g_str_equal(base_name(line.path), base_name(note->file)) ? line.path
												  : NULL;
		line.number = (int)note->line;
	}
	verdict->function = location == NO_LOCATION ? NULL : names_symbol(pipeline->names, location);
	verdict->path = line.path     ? names_format(pipeline->names, "%s", line.path)
			: *note->file ? note->file
				      : NULL;
	verdict->line = line.number;
	if (line.path)
		verdict->source = read_source(pipeline, names_frame(pipeline->names, location)->binary,
					      line.path, line.number);
}

static struct verdict make_verdict(struct pipeline *pipeline, const struct guest_event *event)
{
	const struct thread *thread = pipeline_thread(pipeline, &event->at);
	const struct arch_exits *arch = arch_named(pipeline->recording->metadata.arch)->exits;
	struct verdict verdict = { *event, pipeline_vm_label(pipeline, thread_vm(thread), thread),
				   thread->vcpu, pipeline_whole_stack(pipeline, event->at) };

	if (arch && arch->vector_name)
		verdict.event.note.fault.vector_name = arch->vector_name(event->note.fault.vector);
	return verdict;
}

/* The frame of @stack that is @depth from its outermost, or NO_LOCATION. */
static uint32_t outer_frame(const GArray *stack, size_t depth)
{
	return depth < stack->len ? location_at(stack, stack->len - 1 - depth) : NO_LOCATION;
}

/* How many of their outer frames are the same calls. The frame after those must be in one function. */
static size_t find_loop_depth(struct names *names, const GPtrArray *stacks)
{
	for (size_t depth = 0;; depth++) {
		uint32_t first = outer_frame(stacks->pdata[0], depth);
		bool has_moved = false;
		for (size_t i = 0; i < stacks->len; i++) {
			uint32_t other = outer_frame(stacks->pdata[i], depth);
			if (first == NO_LOCATION || other == NO_LOCATION ||
			    names_function(names, other) != names_function(names, first))
				return depth - (depth > 0);
			has_moved |= names_source_line(names, other) != names_source_line(names, first);
		}
		if (has_moved)
			return depth;
	}
}

static bool is_whole(struct names *names, const GArray *stack)
{
	return stack->len && !names_frame(names, outer_frame(stack, 0))->is_mark;
}

/* The loop is in the innermost function that the later glimpses all have. The earlier may be from before it.
 */
static void narrow_to_loop(struct pipeline *pipeline, const struct vcpu_events *vcpu, struct verdict *verdict)
{
	g_autoptr(GPtrArray) stacks = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	struct names *names = pipeline->names;

	for (size_t back = 1; back <= (MIN(vcpu->glimpse_count, KEPT_GLIMPSES) + 1) / 2; back++) {
		g_autoptr(GArray) stack = pipeline_whole_stack(
			pipeline, vcpu->glimpses[(vcpu->glimpse_count - back) % KEPT_GLIMPSES].at);
		if (is_whole(names, stack) &&
		    (!stacks->len || names_function(names, outer_frame(stack, 0)) ==
					     names_function(names, outer_frame(stacks->pdata[0], 0))))
			g_ptr_array_add(stacks, TAKE(stack));
	}
	if (!stacks->len)
		return;
	size_t depth = find_loop_depth(names, stacks);
	const GArray *latest = stacks->pdata[0];
	g_array_append_vals(g_array_set_size(verdict->stack, 0),
			    &g_array_index(latest, uint32_t, latest->len - 1 - depth), (guint)depth + 1);
	depth -= find_place(names, verdict);
	for (size_t i = 0; i < stacks->len; i++) {
		int line = names_source(names, outer_frame(stacks->pdata[i], depth)).number;
		verdict->loop_first = i ? MIN(verdict->loop_first, line) : line;
		verdict->loop_last = MAX(verdict->loop_last, line);
	}
}

static void add_hang(struct pipeline *pipeline, const struct vcpu_events *vcpu, GArray *verdicts)
{
	const struct guest_event *last = &vcpu->glimpses[(vcpu->glimpse_count - 1) % KEPT_GLIMPSES];
	const struct process_end *end = end_of(&pipeline->guest_events, vcpu->thread);
	/* QEMU ends with 0 when it is told to. */
	bool is_killed = was_killed(end) ||
			 (last->note.flags & EVENT_IS_OF_ELF && was_killed(&pipeline->guest_events.command));

	if (!vcpu->glimpse_count || !is_killed ||
	    (!vcpu->is_halted && last->time_ns + STILL_RUNNING_NS < end->time_ns))
		return;
	struct verdict verdict = make_verdict(pipeline, last);
	verdict.event.note.kind = vcpu->is_halted ? EVENT_HALTED : EVENT_RUNNING;
	if (!vcpu->is_halted)
		narrow_to_loop(pipeline, vcpu, &verdict);
	g_array_append_val(verdicts, verdict);
}

static bool has_verdict(const struct pipeline *pipeline, const GArray *verdicts, size_t count,
			const struct process *process)
{
	for (size_t i = 0; i < count; i++) {
		if (pipeline_thread(pipeline, &g_array_index(verdicts, struct verdict, i).event.at)
			    ->process == process)
			return true;
	}
	return false;
}

/* A recording with no events still has the exit of a triple fault. */
static void add_triple_faults(struct pipeline *pipeline, GArray *verdicts)
{
	for (size_t i = 0;
	     pipeline->exits && i < pipeline->exits->vcpus->len && verdicts->len < MOST_VERDICTS; i++) {
		const struct vcpu *vcpu = pipeline->exits->vcpus->pdata[i];
		const struct exit *exit = &vcpu->pairing.exit;
		const struct machine *guest = thread_vm(vcpu->time.thread);
		struct guest_event event = { { EVENT_TRIPLE_FAULT, .fault = exit->fault, .ucall = "",
					       .expression = "", .message = "", .file = "" },
					     exit->time_ns,
					     exit->at };
		if (exit->fault.kind != FAULT_TRIPLE || !guest || guest->has_test_program_s_code ||
		    has_verdict(pipeline, verdicts, verdicts->len, vcpu->time.thread->process))
			continue;
		if (dsos_at(&pipeline->machines->dsos,
			    locations_at(&pipeline->locations, exit->at.location).dso)
			    ->is_guest_elf ||
		    (guest->is_test_program &&
		     !has_passed(end_of(&pipeline->guest_events, vcpu->time.thread))))
			g_array_append_vals(verdicts, (struct verdict[]){ make_verdict(pipeline, &event) },
					    1);
	}
}

static int compare_verdicts(const void *left, const void *right)
{
	const struct guest_event *a = &((const struct verdict *)left)->event,
				 *b = &((const struct verdict *)right)->event;
	int rank = (a->note.kind < EVENT_ASSERTION ? (int)a->note.kind : 0) -
		   (b->note.kind < EVENT_ASSERTION ? (int)b->note.kind : 0);

	return rank || a->note.kind < EVENT_ASSERTION ? rank
						      : (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* A test that passes may have provoked a failure. A hypervisor's status says nothing of an ELF file's guest.
 */
GArray *verdicts_create(struct pipeline *pipeline, const struct filter *filter)
{
	const struct guest_events *events = &pipeline->guest_events;
	g_autoptr(GHashTable) last_vms = find_last_vms(events);
	GArray *verdicts = g_array_new(FALSE, FALSE, sizeof(struct verdict));

	g_array_set_clear_func(verdicts, verdict_clear);
	for (size_t i = 0; i < events->vcpus->len && verdicts->len < MOST_VERDICTS; i++) {
		const struct vcpu_events *vcpu = vcpu_at(events, i);
		if (vcpu->failure.time_ns && !is_superseded(last_vms, vcpu) &&
		    (vcpu->failure.note.flags & EVENT_IS_OF_ELF || !has_passed(end_of(events, vcpu->thread))))
			g_array_append_vals(verdicts,
					    (struct verdict[]){ make_verdict(pipeline, &vcpu->failure) }, 1);
	}
	add_triple_faults(pipeline, verdicts);
	for (size_t i = 0, failures = verdicts->len; i < events->vcpus->len && verdicts->len < MOST_VERDICTS;
	     i++) {
		if (!is_superseded(last_vms, vcpu_at(events, i)) &&
		    !has_verdict(pipeline, verdicts, failures, vcpu_at(events, i)->thread->process))
			add_hang(pipeline, vcpu_at(events, i), verdicts);
	}
	for (guint i = verdicts->len; i--;) {
		struct verdict *verdict = &g_array_index(verdicts, struct verdict, i);
		if (filter &&
		    !filter_accepts_thread(filter, pipeline, pipeline_thread(pipeline, &verdict->event.at)))
			g_array_remove_index(verdicts, i);
		else
			add_place(pipeline, verdict);
	}
	g_array_sort(verdicts, compare_verdicts);
	return verdicts;
}

const char *verdicts_explain_absence(const struct pipeline *pipeline)
{
	const struct process_end *command = &pipeline->guest_events.command;
	bool has_test_program = false;

	for (size_t i = 0; i < pipeline->machines->all->len; i++)
		has_test_program |=
			((const struct machine *)pipeline->machines->all->pdata[i])->is_test_program;
	return command->time_ns && !has_passed(command) && has_test_program && *command->note.no_events
		       ? command->note.no_events
		       : NULL;
}
