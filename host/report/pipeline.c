#include "host/report/pipeline.h"

#include "host/machine/apply.h"

struct pipeline *pipeline_create(struct reader *reader)
{
	struct pipeline *pipeline = g_new0(struct pipeline, 1);

	pipeline->reader = reader;
	pipeline->recording = reader_recording(reader);
	pipeline->machines = machines_create(&pipeline->recording->metadata);
	sites_init(&pipeline->sites, pipeline->machines);
	stacks_init(&pipeline->stacks, &pipeline->sites);
	return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	if (pipeline->names)
		names_destroy(pipeline->names);
	stacks_deinit(&pipeline->stacks);
	sites_deinit(&pipeline->sites);
	machines_destroy(pipeline->machines);
	g_free(pipeline);
}

static struct error *push_sample(struct pipeline *pipeline, const struct pipeline_options *options,
				 const struct record *record, sample_sink *sink, void *context)
{
	struct attributed sample = { .stack = NO_STACK, .event = record->event->index, .cpu = record->cpu };
	struct thread *thread = sites_add_sample(&pipeline->sites, record, &sample.site);

	if (record->time_ns < options->start_ns || record->time_ns > options->end_ns)
		return NULL;
	sample.thread = thread->id;
	if (options->stacks)
		sample.stack = stacks_add_sample(&pipeline->stacks, record, thread, sample.site);
	return sink(context, &sample, record);
}

struct error *pipeline_run(struct pipeline *pipeline, const struct pipeline_options *options,
			   const struct warnings *warnings, sample_sink *sink, void *context)
{
	pipeline->sites.keep_addresses = options->addresses;
	for (;;) {
		const struct record *record = NULL;
		TRY(reader_next(pipeline->reader, &record));
		if (!record)
			break;
		if (record->type == PERF_RECORD_SAMPLE)
			TRY(push_sample(pipeline, options, record, sink, context));
		else
			warnings_take(warnings, machines_apply(pipeline->machines, record));
	}
	machines_label(pipeline->machines);
	return NULL;
}

void pipeline_name(struct pipeline *pipeline, const struct symbol_sources *sources)
{
	pipeline->names = names_create(&pipeline->sites, sources);
}

const struct machine *pipeline_vm(const struct pipeline *pipeline, const struct attributed *sample)
{
	const struct machine *machine = sites_at(&pipeline->sites, sample->site).kernel->machine;
	return machine_is_host(machine) ? thread_vm(pipeline_thread(pipeline, sample)) : machine;
}

size_t recording_sampled_events(const struct recording *recording)
{
	const struct event_list *list = &recording->metadata.events;
	size_t count = 0;

	for (uint32_t i = 0; i < list->events->len; i++)
		count += event_list_at(list, i)->samples > 0;
	return count;
}
