#include "host/output/explain/explain.h"

#include "host/analysis/caveats.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
#include "host/cli/flags/record_flags.h"
#include "host/cli/flags/time_flag.h"
#include "host/cli/messages.h"
#include "host/system/hypervisors.h"

#define DEFAULT_DURATION_NS (10 * SECOND_NS)

struct explain_flags {
	struct analysis_flags analysis;
	struct record_flags record;
	const char *saved_path;
	bool has_stuck_thread;
	enum {
		EXPLAIN_TEXT,
		EXPLAIN_JSON,
	} format;
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "text", "json", NULL }, field);
}

static struct error *add_input(const struct flag *flag, const char *value, void *field)
{
	return analysis_flags_add_input(field, value);
}

static struct error *set_time(const struct flag *flag, const char *value, void *field)
{
	return time_range_parse(value, field);
}

#define AT(field) offsetof(struct explain_flags, field)

static const struct flag target_flag_table[] = {
	{ 'p', "pid", "LIST", flag_add_numbers, AT(record.recording.recorder.target.pids),
	  "these hypervisors" },
	{ 0, "duration", "SECONDS", flag_set_seconds, AT(record.recording.recorder.duration_ns),
	  "record this long (10)" },
	{ 0, "save", "FILE", flag_set_text, AT(saved_path),
	  "keep the recording, for report and stat report" },
	{ 0 },
};

static const struct flag explain_flag_table[] = {
	{ 'i', "input", "FILE", add_input, AT(analysis), "read this recording instead; - is stdin" },
	{ 0, "vm", "LIST", flag_add_filter, AT(analysis.filter), "only these VMs", "vm" },
	{ 0, "time", "START,STOP", set_time, AT(analysis.options.time),
	  "seconds as script prints them, +SECONDS or N%" },
	{ 0, "format", "FORMAT", set_format, AT(format), "text or json" },
	{ 'o', "output", "FILE", flag_set_text, AT(analysis.destination.path),
	  "write there instead of stdout" },
	{ 0, "no-pager", NULL, flag_set_true, AT(analysis.destination.no_pager),
	  "write straight to a terminal" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof explain [--domain NAME | -p PID | -i FILE] [FLAGS]",
	.description = "Ranks what costs each VM most, with the evidence and what to change.\n"
		       "It records its targets, or else every VM, for ten seconds. -i reads a recording.",
};

/* An error is wrong usage. */
static struct error *settle(struct explain_flags *flags)
{
	struct recorder_options *recorder = &flags->record.recording.recorder;

	if (flags->analysis.options.paths->len)
		return recorder->target.pids->len || flags->record.recording.guests.domains->len ||
				       recorder->duration_ns || flags->saved_path
			       ? error_new("-i reads a recording, so it cannot go with a target, --duration "
					   "or --save. --vm chooses among its VMs")
			       : NULL;
	if (!g_strcmp0(flags->saved_path, "-"))
		return error_new("--save needs a file");
	recorder->duration_ns = recorder->duration_ns ? recorder->duration_ns : DEFAULT_DURATION_NS;
	recorder->sampling.exits = flags->record.stacks_by_default = true;
	recorder->sampling.off_cpu = !flags->record.recording.guests.no_memory;
	return record_flags_settle(&flags->record);
}

/* Without --save the recording has no name, and *@ret_fd keeps it. */
static struct error *record(struct explain_flags *flags, int *ret_fd, char **ret_path)
{
	struct recording_options options = flags->record.recording;
	struct source_options sources = flags->analysis.options.sources;
	SCOPED(opened_sources_deinit) struct opened_sources symbols = { 0 };
	g_autoptr(GArray) running = hypervisors_find();

	if (!running->len && !options.guests.domains->len && !options.recorder.target.pids->len)
		return error_new("no running VM was found%s. -i FILE reads a recording",
				 geteuid() ? "; other users' VMs need root" : "");
	if (!flags->saved_path)
		TRY(io_spool_create(ret_fd));
	*ret_path = flags->saved_path ? g_strdup(flags->saved_path) : io_fd_path(*ret_fd, NULL);
	options.recorder.path = flags->saved_path ? flags->saved_path : g_get_tmp_dir();
	options.recorder.draft_fd = MAX(*ret_fd, 0);
	sources.is_recording = true;
	TRY(opened_sources_init(&symbols, &sources, &options.sinks));
	options.symbols = &symbols;
	warnings_add(options.sinks.progress, "recording for %g s",
		     (double)options.recorder.duration_ns / SECOND_NS);
	SCOPED(recorder_result_deinit) struct recorder_result result;
	struct error *err = recording_run(&options, &result);
	/* A thread that is stuck still uses the sources. */
	if (result.abandoned_thread)
		symbols = (struct opened_sources){ 0 };
	flags->has_stuck_thread = result.abandoned_thread;
	return err;
}

static struct error *explain(struct explain_flags *flags)
{
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	struct pipeline_options options = { .samples = PROFILE_SAMPLES,
					    .merge_threads = true,
					    .merge_unmapped = true };
	FILE *out;

	TRY(analysis_flags_open(&flags->analysis, &options, &analysis));
	SCOPED(evidence_deinit) struct evidence evidence;
	evidence_init(&evidence, analysis.pipeline, &options);
	TRY(analysis_run(&analysis, options, evidence_add_samples, &evidence));
	uint64_t start_ns, end_ns;
	time_range_span(flags->analysis.options.time, analysis.pipeline->recording, &start_ns, &end_ns);
	SCOPED(diagnosis_deinit) struct diagnosis diagnosis;
	diagnosis_init(&diagnosis, analysis.pipeline, &evidence, analysis.filter, start_ns, end_ns);
	if (!diagnosis.vms->len)
		return error_new("the recording has no %sVM",
				 analysis.filter->conditions->len ? "such " : "");
	g_autoptr(GPtrArray) warnings = caveats_list(analysis.pipeline, analysis.filter, true);
	TRY(destination_open(&flags->analysis.destination, &out));
	(flags->format == EXPLAIN_JSON ? explain_json : explain_text)(
		&(struct explanation){ &diagnosis, warnings, end_ns - start_ns,
				       destination_columns(&flags->analysis.destination) },
		out);
	return destination_close(&flags->analysis.destination, out);
}

static struct error *run(struct explain_flags *flags)
{
	SCOPED(fd_release) int fd = -1;
	g_autofree char *path = NULL;

	if (!flags->analysis.options.paths->len) {
		TRY(record(flags, &fd, &path));
		TRY(analysis_flags_add_input(&flags->analysis, path));
	}
	return explain(flags);
}

int command_explain(char **argv)
{
	struct explain_flags flags = { 0 };
	const struct flag_group groups[] = {
		{ "Target", target_flag_table, &flags },
		{ NULL, guest_flag_table, &flags.record.recording.guests },
		{ "Input and output", explain_flag_table, &flags },
		{ "Symbols", symbol_flag_table, &flags.analysis.options.sources },
		{ 0 },
	};

	analysis_flags_init(&flags.analysis);
	record_flags_init(&flags.record, argv);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	if (status == FLAGS_PARSED) {
		struct error *err = settle(&flags);
		status = err ? flags_misuse("explain", err) : message_failure(run(&flags));
	}
	if (flags.has_stuck_thread)
		_exit(status);
	record_flags_deinit(&flags.record);
	analysis_flags_deinit(&flags.analysis);
	return status;
}
