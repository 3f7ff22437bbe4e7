#include "host/analysis/pipeline.h"

#include "host/analysis/record_loop.h"
#include "host/analysis/test_program_guests.h"
#include "host/machine/guest_elf.h"
#include "host/machine/kvm_threads.h"
#include "host/perfdata/guest_waits.h"
#include "host/stacks/shape.h"

enum {
	LOCK_HELPERS = 3, /* Locks call a few functions that lie outside their section. */
};

struct pipeline *pipeline_create(struct reader *reader, const struct symbol_sources *sources,
				 const struct pipeline_options *options)
{
	struct pipeline *pipeline = g_aligned_alloc0(1, sizeof(*pipeline), _Alignof(struct pipeline));

	pipeline->reader = reader;
	pipeline->recording = reader_recording(reader);
	pipeline->machines = machines_create(&pipeline->recording->metadata, &options->machines);
	pipeline->sources = sources;
	pipeline->files = dso_files_create(pipeline->machines, sources);
	pipeline->merged_threads = g_hash_table_new(NULL, NULL);
	locations_init(&pipeline->locations, pipeline->machines);
	stacks_init(&pipeline->stacks, &pipeline->locations, pipeline->files, sources->warnings);
	pipeline->stacks.deferred = pipeline->recording->deferred;
	details_init(&pipeline->details, &pipeline->locations);
	pipeline->exits = exits_create(pipeline->recording, &pipeline->stacks);
	guest_events_init(&pipeline->guest_events, &pipeline->stacks);
	if (sources->guest_elf.note)
		guest_elf_apply(pipeline->machines, sources->guest_elf.note);
	return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	g_clear_pointer(&pipeline->stand_ins, stand_ins_destroy);
	g_clear_pointer(&pipeline->names, names_destroy);
	g_clear_pointer(&pipeline->exits, exits_destroy);
	guest_events_deinit(&pipeline->guest_events);
	g_hash_table_unref(pipeline->merged_threads);
	stacks_deinit(&pipeline->stacks);
	details_deinit(&pipeline->details);
	dso_files_destroy(pipeline->files);
	locations_deinit(&pipeline->locations);
	machines_destroy(pipeline->machines);
	g_aligned_free(pipeline);
}

struct error *pipeline_drop_samples(void *context, const struct sample_batch *batch)
{
	return NULL;
}

struct error *pipeline_analyse(struct pipeline *pipeline, const struct pipeline_options *options,
			       const struct warnings *warnings, sample_sink *sink, void *context)
{
	TRY(record_loop_run(pipeline, options, warnings, sink, context));
	recognise_test_programs(&pipeline->locations, pipeline->sources, options->guest_code);
	g_clear_pointer(&pipeline->stand_ins, stand_ins_destroy);
	g_clear_pointer(&pipeline->names, names_destroy);
	task_files_store_names(&pipeline->machines->guest_tasks.files);
	pipeline->names = names_create(&pipeline->locations, pipeline->files, pipeline->sources);
	if (options->by_function)
		pipeline->stand_ins = stand_ins_create(&pipeline->locations, pipeline->names);
	return NULL;
}

const char *pipeline_guest_comm(const struct pipeline *pipeline, const struct attributed *sample)
{
	const struct machine *machine = locations_at(&pipeline->locations, sample->location).kernel->machine;
	const struct guest_task *task = pipeline_task(pipeline, sample);

	if (task)
		return task->comm;
	machine = sample->cause ? pipeline_vm(pipeline, sample) : machine;
	if (!machine || machine_is_host(machine))
		return NULL;
	return pipeline->machines->options.stable_names
		       ? names_format(pipeline->names, "[guest]")
		       : names_format(pipeline->names, "[guest/%d]", machine->pid);
}

const struct machine *pipeline_vm(const struct pipeline *pipeline, const struct attributed *sample)
{
	const struct machine *machine =
		sample->location == NO_LOCATION
			? pipeline->machines->host
			: locations_at(&pipeline->locations, sample->location).kernel->machine;
	return machine_is_host(machine) ? thread_vm(pipeline_thread(pipeline, sample)) : machine;
}

const char *pipeline_vm_label(const struct pipeline *pipeline, const struct machine *vm,
			      const struct thread *thread)
{
	return thread->vm_number > 1 ? names_format(pipeline->names, "%s#%u", vm->label, thread->vm_number)
				     : vm->label;
}

GArray *pipeline_whole_stack(struct pipeline *pipeline, struct attributed at)
{
	GArray *locations = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	SCOPED(shaper_deinit) struct shaper shaper;

	shaper_init(&shaper, &(struct shape){ .inlines = true }, &pipeline->stacks, pipeline->names);
	if (at.location == NO_LOCATION || !shaper_apply(&shaper, &at))
		return locations;
	g_array_append_val(locations, at.location);
	for (uint32_t stack = at.callers; stack != NO_STACK; stack = stacks_caller(&pipeline->stacks, stack))
		g_array_append_vals(locations, &(uint32_t){ stacks_location(&pipeline->stacks, stack) }, 1);
	return locations;
}

uint32_t pipeline_beyond_locks(const struct pipeline *pipeline, const struct attributed *sample)
{
	bool in_lock = names_frame(pipeline->names, sample->location)->is_lock;

	for (uint32_t stack = sample->callers, depth = 1;
	     stack != NO_STACK && (in_lock || depth <= LOCK_HELPERS);
	     stack = stacks_caller(&pipeline->stacks, stack), depth++) {
		const struct frame *frame =
			names_frame(pipeline->names, stacks_location(&pipeline->stacks, stack));
		if (frame->is_mark)
			break;
		if (in_lock && !frame->is_lock)
			return stacks_location(&pipeline->stacks, stack);
		in_lock |= frame->is_lock;
	}
	return sample->location;
}

size_t pipeline_sampled_events(const struct pipeline *pipeline, uint64_t *ret_samples)
{
	size_t count = 0;

	*ret_samples = 0;
	for (uint32_t i = 0; i < pipeline->recording->metadata.events.events->len; i++) {
		const struct event *event = pipeline_event(pipeline, i);
		uint64_t samples = pipeline->has_auxiliary || !event->is_auxiliary ? event->samples : 0;
		if (pipeline->has_waits)
			samples = event_has_waits(event)  ? pipeline->waits
				  : event->off_cpu_end_ns ? event->samples
							  : 0;
		count += samples > 0;
		*ret_samples += samples;
	}
	return count;
}

bool pipeline_has_fields(const struct pipeline *pipeline, uint64_t fields)
{
	for (uint32_t i = 0; i < pipeline->recording->metadata.events.events->len; i++) {
		const struct event *event = pipeline_event(pipeline, i);
		if (event->samples && event->attr.sample_type & fields && !event_has_waits(event))
			return true;
	}
	return false;
}

const char *pipeline_comm(const struct pipeline *pipeline, const struct attributed *sample)
{
	const struct thread *thread = pipeline_thread(pipeline, sample);

	if (!pipeline->machines->options.stable_names ||
	    (thread->named && comm_served_tid(thread->comm) <= 0) || !thread->tid)
		return thread->comm;
	return thread->named ? names_format(pipeline->names, "%.*s",
					    (int)(strrchr(thread->comm, '-') - thread->comm), thread->comm)
			     : names_format(pipeline->names, "[unknown]");
}
