#include "host/output/info/info.h"

#include "host/analysis/caveats.h"
#include "host/base/text.h"
#include "host/output/drop_listing.h"
#include "host/output/info/map_listing.h"
#include "host/output/json_values.h"
#include "host/output/listing.h"
#include "host/output/summary_text.h"

static json_t *describe_events(const struct event_list *list)
{
	json_t *events = json_array();

	for (uint32_t i = 0; i < list->events->len; i++) {
		const struct event *event = event_list_at(list, i);
		json_array_append_new(events,
				      json_pack("{ss so so sb}", "name", event->name, "samples",
						json_count(event->samples),
						event->attr.freq ? "frequency" : "period",
						json_count(event->attr.sample_period), "stacks",
						(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0));
	}
	return events;
}

static json_t *describe_machine(const struct pipeline *pipeline, const struct machine *machine,
				uint64_t samples)
{
	const struct kernel_symbols *recorded = machine->kernel->recorded;
	const char *release = machine_is_host(machine) ? pipeline->recording->metadata.os_release : NULL;

	if (recorded && recorded->release)
		release = text_intern(pipeline->machines->strings, recorded->release);
	json_t *object = json_pack("{ss si so ss? sb sb}", "name", machine->label, "pid", machine->pid,
				   "samples", json_count(samples), "kernel", release, "symbols_recorded",
				   recorded != NULL, "test_program", machine->is_test_program);
	json_object_update_new(object, json_pack("{ss* ss* ss*}", "uuid", machine->uuid, "id", machine->vm_id,
						 "display_name", machine->display_name));
	return object;
}

static json_t *describe_machines(const struct pipeline *pipeline)
{
	g_autoptr(GPtrArray) ordered = machines_in_order(pipeline->machines);
	g_autofree uint64_t *samples = g_new0(uint64_t, ordered->len);
	json_t *machines = json_array();

	for (uint32_t id = 0; id < pipeline->locations.table.count; id++) {
		struct location location = locations_at(&pipeline->locations, id);
		samples[location.kernel->machine->id] += location.samples;
	}
	for (size_t i = 0; i < ordered->len; i++) {
		struct machine *machine = ordered->pdata[i];
		if (!machine_is_host(machine) && !samples[machine->id] && !machine->vm_name &&
		    !machine->kernel->recorded && !machine->is_injected)
			continue;
		json_t *object = describe_machine(pipeline, machine, samples[machine->id]);
		if (pipeline->machines->options.keep_maps)
			map_listing_add(pipeline->machines, machine, object);
		json_array_append_new(machines, object);
	}
	return machines;
}

static json_t *describe_records(const struct recording *recording)
{
	json_t *records = json_object();

	for (uint32_t type = 0; type < G_N_ELEMENTS(recording->record_counts); type++) {
		g_autofree char *number = g_strdup_printf("TYPE_%u", type);
		if (recording->record_counts[type])
			json_object_set_new(records, record_type_name(type) ? record_type_name(type) : number,
					    json_count(recording->record_counts[type]));
	}
	return records;
}

static json_t *describe_drops(const struct pipeline *pipeline)
{
	SCOPED(filter_deinit) struct filter none;

	filter_init(&none);
	return drops_describe(pipeline->recording->drops, &none);
}

/* Both outputs are made from this, so they cannot disagree. */
static json_t *describe(const struct pipeline *pipeline, const GPtrArray *warnings)
{
	const struct recording *recording = pipeline->recording;
	const struct metadata *metadata = &recording->metadata;
	const struct {
		const char *name;
		json_t *value;
	} fields[] = {
		{ "samples", json_count(recording->record_counts[PERF_RECORD_SAMPLE]) },
		{ "lost", json_count(recording->lost) },
		{ "trace_bytes", recording->trace_bytes ? json_count(recording->trace_bytes) : NULL },
		{ "first_sample_ns", json_count(recording->first_sample_ns) },
		{ "last_sample_ns", json_count(recording->last_sample_ns) },
		{ "complete", json_boolean(recording->complete) },
		{ "size", json_count(recording->size) },
		{ "pipe", json_boolean(recording->pipe) },
		{ "compressed", json_boolean(recording->compressed) },
		{ "big_endian", json_boolean(recording->big_endian) },
		{ "format_version",
		  recording->format_version ? json_count(recording->format_version) : NULL },
		{ "hostname", json_string(metadata->hostname) },
		{ "kernel", json_string(metadata->os_release) },
		{ "arch", json_string(metadata->arch) },
		{ "cpus", metadata->cpu_count ? json_count(metadata->cpu_count) : NULL },
		{ "tool_version", json_string(metadata->tool_version) },
		{ "command", json_string(metadata->command_line) },
		{ "records", describe_records(recording) },
		{ "events", describe_events(&metadata->events) },
		{ "machines", describe_machines(pipeline) },
		{ "dropped", describe_drops(pipeline) },
		{ "warnings", json_texts(warnings) },
	};
	json_t *document = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		json_object_set_new(document, fields[i].name,
				    fields[i].value ? fields[i].value : json_null());
	return document;
}

static GPtrArray *list_warnings(const struct pipeline *pipeline)
{
	SCOPED(filter_deinit) struct filter none;

	filter_init(&none);
	return caveats_list(pipeline, &none, true);
}

void info_write_json(const struct pipeline *pipeline, FILE *out)
{
	g_autoptr(GPtrArray) warnings = list_warnings(pipeline);

	json_write_document(describe(pipeline, warnings), out);
}

void info_write_text(const struct pipeline *pipeline, FILE *out)
{
	g_autoptr(GPtrArray) warnings = list_warnings(pipeline);
	json_auto_t *document = describe(pipeline, warnings);
	json_t *machines = json_object_get(document, "machines"), *value;
	const char *name;

	json_object_foreach (document, name, value) {
		g_autofree char *label = g_strdelimit(g_strconcat(name, ":", NULL), "_", ' '),
				*text = listing_value_text(value);
		if (!json_is_array(value) && !json_is_null(value))
			fprintf(out, "%-17s %s\n", label, text);
	}
	fputc('\n', out);
	listing_write_text("event", json_object_get(document, "events"),
			   (const char *[]){ "name", "samples", "frequency", "period", "stacks", NULL }, out);
	fputc('\n', out);
	listing_write_text("machine", machines,
			   (const char *[]){ "name", "pid", "samples", "kernel", "symbols_recorded",
					     "test_program", NULL },
			   out);
	listing_write_other_names(machines, out);
	if (pipeline->recording->drops->len) {
		fputc('\n', out);
		listing_write_text("dropped in", json_object_get(document, "dropped"),
				   (const char *[]){ "machine", "count", "cause", NULL }, out);
	}
	if (warnings->len)
		fputc('\n', out);
	caveats_write(warnings, 0, out);
	for (size_t i = 0; pipeline->machines->options.keep_maps && i < json_array_size(machines); i++)
		map_listing_write_text(json_array_get(machines, i), out);
}
