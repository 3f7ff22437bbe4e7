#include "host/session/analysis.h"

#include "host/analysis/caveats.h"
#include "host/analysis/overview.h"
#include "host/base/io.h"
#include "host/base/text.h"
#include "host/perfdata/guest_waits.h"
#include "host/perfdata/reading/directory.h"

#include <errno.h>
#include <inttypes.h>

enum {
	MOST_UNRESOLVED_WARNINGS = 20
};

static struct error *open_recording(struct analysis_input *input, const struct warnings *warnings)
{
	struct error *err = reader_create(input->path, warnings, &input->reader);

	if (err && error_code(err) == EACCES) {
		error_destroy(err);
		return error_new("%s: permission denied. A recording is readable only by who made it: use "
				 "sudo, or chown it",
				 input->path);
	}
	return err;
}

/* perf record --kcore saves the host's kernel symbols in the recording's directory. */
static void take_saved_kallsyms(const struct analysis *analysis, struct kernel_paths *paths)
{
	if (analysis->count > 1 || paths->kallsyms || paths->vmlinux)
		return;
	g_autofree char *kallsyms = directory_kernel_file(analysis->path, "kallsyms"),
			*modules = directory_kernel_file(analysis->path, "modules");
	if (kallsyms)
		paths->kallsyms = g_string_chunk_insert(analysis->strings, kallsyms);
	if (kallsyms && modules)
		paths->modules = g_string_chunk_insert(analysis->strings, modules);
}

struct error *analysis_init(struct analysis *analysis, const struct analysis_options *options,
			    const struct pipeline_options *pipeline_options)
{
	struct pipeline_options sharing = *pipeline_options;
	struct source_options sources = options->sources;

	*analysis = (struct analysis){
		.options = options,
		.filter = options->filter,
		.inputs = g_new0(struct analysis_input, options->paths->len),
		.count = options->paths->len,
		.path = options->paths->pdata[0],
		.strings = g_string_chunk_new(1 << 16),
		.symtabs = symtab_pool_create(),
	};
	sharing.machines.strings = analysis->strings;
	sharing.machines.symtabs = analysis->symtabs;
	take_saved_kallsyms(analysis, &sources.host);
	TRY(opened_sources_init(&analysis->symbols, &sources, &options->sinks));
	if (analysis->count > 1)
		io_allow_many_files();
	for (size_t i = 0; i < analysis->count; i++) {
		struct analysis_input *input = &analysis->inputs[i];
		input->path = options->paths->pdata[i];
		TRY(open_recording(input, options->sinks.warnings));
		input->pipeline = pipeline_create(input->reader, &analysis->symbols.sources, &sharing);
		input->pipeline->parent = options->parent;
	}
	analysis->pipeline = analysis->inputs[0].pipeline;
	return NULL;
}

void analysis_deinit(struct analysis *analysis)
{
	for (size_t i = 0; i < analysis->count; i++) {
		pipeline_release(&analysis->inputs[i].pipeline);
		reader_release(&analysis->inputs[i].reader);
	}
	g_free(analysis->inputs);
	g_clear_pointer(&analysis->symtabs, g_hash_table_unref);
	opened_sources_deinit(&analysis->symbols);
	g_clear_pointer(&analysis->strings, g_string_chunk_free);
}

static bool has_waits(const struct event_list *events)
{
	bool any = false;

	for (uint32_t i = 0; i < events->events->len; i++)
		any |= event_has_waits(event_list_at(events, i)) || event_list_at(events, i)->off_cpu_end_ns;
	return any;
}

struct error *analysis_run_input(const struct analysis *analysis, const struct analysis_input *input,
				 struct pipeline_options options, sample_sink *sink, void *context)
{
	const struct analysis_options *given = analysis->options;
	struct pipeline *pipeline = input->pipeline;
	uint64_t first_ns = pipeline->recording->first_sample_ns,
		 last_ns = pipeline->recording->last_sample_ns;

	options.start_ns = time_bound_resolve(given->time.start, first_ns, last_ns, 0);
	options.end_ns = time_bound_resolve(given->time.stop, first_ns, last_ns, UINT64_MAX);
	if (options.start_ns > last_ns || options.end_ns < first_ns)
		warnings_add(given->sinks.warnings,
			     "--time lies outside the recording, which runs from %.6f to %.6f; "
			     "+SECONDS counts from its start",
			     (double)first_ns / 1e9, (double)last_ns / 1e9);
	if (given->start_progress)
		options.progress = given->start_progress(given->progress_context, input->path);
	if (given->filter->off_cpu && options.samples != NO_SAMPLES) {
		if (!has_waits(&pipeline->recording->metadata.events))
			return error_new("%s has no waits: record with --off-cpu", input->path);
		options.samples = WAIT_SAMPLES;
		options.idle_waits = given->filter->idle;
	}
	options.guest_code = given->sources.guest_code;
	return pipeline_analyse(pipeline, &options, given->sinks.warnings, sink, context);
}

struct error *analysis_run(const struct analysis *analysis, struct pipeline_options options,
			   sample_sink *sink, void *context)
{
	return analysis_run_input(analysis, &analysis->inputs[0], options, sink, context);
}

char *analysis_input_title(const struct analysis_input *input)
{
	return text_printable(g_str_equal(input->path, "-") ? "standard input" : input->path);
}

void analysis_warn_of_unresolved(const struct analysis *analysis, const GArray *unresolved)
{
	const struct warnings *warnings = analysis->options->sinks.warnings;
	uint64_t lost = 0;

	for (size_t i = 0; i < analysis->count; i++)
		lost += analysis->inputs[i].pipeline->recording->lost;
	if (lost)
		warnings_add(warnings, "%" PRIu64 " samples were lost while recording", lost);
	for (size_t i = 0; i < analysis->count; i++)
		caveats_warn(analysis->inputs[i].pipeline, analysis->filter,
			     analysis->count > 1 ? analysis->inputs[i].path : NULL, warnings);
	if (analysis->options->quiet)
		return;
	size_t shown = analysis->options->sources.verbose ? unresolved->len
							  : MIN(unresolved->len, MOST_UNRESOLVED_WARNINGS);

	for (size_t i = 0; i < shown; i++) {
		const struct unresolved_count *count = &g_array_index(unresolved, struct unresolved_count, i);
		warnings_add(warnings, "%" PRIu64 " unnamed sample%s: %s", count->samples,
			     text_plural(count->samples), count->reason);
	}
	if (shown < unresolved->len)
		warnings_add(warnings, "-v lists %zu more reasons for unnamed samples",
			     unresolved->len - shown);
}
