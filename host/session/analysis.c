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
	if (analysis->options->paths->len > 1 || paths->kallsyms || paths->vmlinux)
		return;
	g_autofree char *kallsyms = directory_kernel_file(analysis->path, "kallsyms"),
			*modules = directory_kernel_file(analysis->path, "modules");
	if (kallsyms)
		paths->kallsyms = g_string_chunk_insert(analysis->strings, kallsyms);
	if (kallsyms && modules)
		paths->modules = g_string_chunk_insert(analysis->strings, modules);
}

static bool has_vanished(const struct analysis *analysis, const struct analysis_input *input)
{
	if (!analysis->options->paths_may_vanish || !access(input->path, F_OK) || errno != ENOENT)
		return false;
	warnings_add(analysis->options->sinks.warnings, "%s was removed meanwhile, and is left out",
		     input->path);
	return true;
}

static struct error *open_input(struct analysis *analysis, struct analysis_input *input,
				const struct warnings *warnings)
{
	SCOPED(error_release) struct error *err = open_recording(input, warnings);

	if (err)
		return has_vanished(analysis, input) ? NULL : TAKE(err);
	input->pipeline = pipeline_create(input->reader, &analysis->symbols.sources, &analysis->sharing);
	input->pipeline->parent = analysis->options->parent;
	return NULL;
}

struct error *analysis_open_input(struct analysis *analysis, struct analysis_input *input)
{
	return input->pipeline ? NULL : open_input(analysis, input, &warnings_to_nowhere);
}

void analysis_close_input(struct analysis *analysis, struct analysis_input *input)
{
	if (analysis->pipeline == input->pipeline)
		analysis->pipeline = NULL;
	g_clear_pointer(&input->pipeline, pipeline_destroy);
	g_clear_pointer(&input->reader, reader_destroy);
	g_hash_table_remove_all(analysis->symtabs);
}

/* Sets the input's range, and *@ret_is_wanted unless all of it lies outside. */
static struct error *choose_time(const struct analysis_options *options, struct analysis_input *input,
				 bool *ret_is_wanted)
{
	input->time = options->time;
	*ret_is_wanted = true;
	if (!options->since_ns && !options->until_ns)
		return NULL;
	if (!input->pipeline->recording->metadata.clock.wall_ns)
		return error_new(
			"%s does not tell the time of day: give --time instead of --since and --until",
			input->path);
	*ret_is_wanted = time_range_of_day(input->pipeline->recording, options->since_ns, options->until_ns,
					   &input->time);
	return NULL;
}

static void survey(struct analysis *analysis, const struct pipeline *pipeline)
{
	const struct recording *recording = pipeline->recording;

	analysis->all.has_several_hosts |=
		g_strcmp0(recording->metadata.hostname,
			  analysis->inputs->pipeline->recording->metadata.hostname) != 0;
	analysis->all.has_several_events |= pipeline_sampled_events(pipeline, &(uint64_t){ 0 }) > 1;
	analysis->all.has_guest_tasks |= recording->has_guest_tasks;
	analysis->all.longest_ns =
		MAX(analysis->all.longest_ns, recording->last_sample_ns - recording->first_sample_ns);
}

/* A pipe cannot be read twice. */
static bool can_reopen(const char *path)
{
	return !g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR);
}

static struct error *add_input(struct analysis *analysis, const char *path)
{
	struct analysis_input *input = &analysis->inputs[analysis->count++];
	bool is_wanted = false;

	input->path = path;
	TRY(open_input(analysis, input, analysis->options->sinks.warnings));
	if (input->pipeline)
		TRY(choose_time(analysis->options, input, &is_wanted));
	if (is_wanted)
		survey(analysis, input->pipeline);
	if (!is_wanted ||
	    (analysis->count > 1 && analysis->options->paths->len > MOST_KEPT_INPUTS && can_reopen(path)))
		analysis_close_input(analysis, input);
	analysis->count -= !is_wanted;
	return NULL;
}

struct error *analysis_init(struct analysis *analysis, const struct analysis_options *options,
			    const struct pipeline_options *pipeline_options)
{
	struct source_options sources = options->sources;

	*analysis = (struct analysis){
		.options = options,
		.filter = options->filter,
		.inputs = g_new0(struct analysis_input, options->paths->len),
		.path = options->paths->pdata[0],
		.sharing = *pipeline_options,
		.strings = g_string_chunk_new(1 << 16),
		.symtabs = symtab_pool_create(),
	};
	analysis->sharing.machines.strings = analysis->strings;
	analysis->sharing.machines.symtabs = analysis->symtabs;
	take_saved_kallsyms(analysis, &sources.host);
	TRY(opened_sources_init(&analysis->symbols, &sources, &options->sinks));
	for (size_t i = 0; i < options->paths->len; i++)
		TRY(add_input(analysis, options->paths->pdata[i]));
	if (!analysis->count)
		return error_new("nothing was recorded in that time");
	analysis->path = analysis->inputs[0].path;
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

	options.start_ns = time_bound_resolve(input->time.start, first_ns, last_ns, 0);
	options.end_ns = time_bound_resolve(input->time.stop, first_ns, last_ns, UINT64_MAX);
	if (!given->since_ns && !given->until_ns && (options.start_ns > last_ns || options.end_ns < first_ns))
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
	g_autoptr(GPtrArray) caveats = caveats_list(analysis->pipeline, analysis->filter, false);

	analysis_warn_of_gaps(analysis, analysis->pipeline->recording->lost, caveats, unresolved);
}

void analysis_warn_of_gaps(const struct analysis *analysis, uint64_t lost, const GPtrArray *caveats,
			   const GArray *unresolved)
{
	const struct warnings *warnings = analysis->options->sinks.warnings;

	if (lost)
		warnings_add(warnings, "%" PRIu64 " samples were lost while recording", lost);
	for (size_t i = 0; i < caveats->len; i++)
		warnings_add(warnings, "%s", (const char *)caveats->pdata[i]);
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
