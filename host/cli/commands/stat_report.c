#include "host/arch/arch.h"
#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
#include "host/cli/flags/output_flags.h"
#include "host/cli/flags/stat_flags.h"
#include "host/cli/messages.h"
#include "host/output/drop_listing.h"

enum stat_format {
	STAT_TEXT,
	STAT_CSV,
	STAT_JSON,
	STAT_FOLDED,
};

struct stat_report_flags {
	struct stat_flags stat;
	enum stat_format format;
	enum tree_order tree;
	uint64_t last;
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "text", "csv", "json", "folded", NULL }, field);
}

static struct error *set_last(const struct flag *flag, const char *value, void *field)
{
	TRY(flag_set_count(flag, value, field));
	return *(uint64_t *)field > MAX_LISTED_EXITS ? error_new("the limit is %d", MAX_LISTED_EXITS) : NULL;
}

#define AT(field) offsetof(struct stat_report_flags, field)

static const struct flag stat_report_flag_table[] = {
	{ 0, "format", "FORMAT", set_format, AT(format), "text, csv, json or folded" },
	{ 'g', "call-graph", "[ORDER]", flag_set_tree, AT(tree),
	  "guests' stacks as a tree: caller, callee or none" },
	{ 0, "last", "N", set_last, AT(last), "each vCPU's last exits, with lines and stacks" },
	{ 0 },
};

static const struct usage usage = {
	.command = "stat report",
	.synopsis = "kvmprof stat report [-i FILE] [--sort KEY,...] [--last N] [FLAGS]",
	.description =
		"Shows where each vCPU's time went, why its guest exited, and which guest code caused that.",
	.print_more = print_exit_keys,
};

static struct error *check_events(const struct analysis *analysis, enum device device)
{
	static const enum trace_kind needed[] = { [DEVICE_NONE] = TRACE_EXIT,
						  [DEVICE_PORT] = TRACE_PORT,
						  [DEVICE_MMIO] = TRACE_MMIO,
						  [DEVICE_MSR] = TRACE_MSR };
	const struct exits *exits = analysis->pipeline->exits;
	const char *arch = analysis->pipeline->recording->metadata.arch;

	if (exits && exits->context.traces.has[needed[device]])
		return NULL;
	if (!exits && !arch_named(arch)->exits)
		return error_new("%s was recorded on %s, and kvmprof can read only the exits of " ARCH_NAMES,
				 analysis->path, arch);
	return error_new("%s has no %s events. Record with kvmprof stat record, or with --exits",
			 analysis->path,
			 exits ? trace_name(exits->context.traces.arch, needed[device])
			       : trace_types[TRACE_EXIT].name);
}

static struct error *write_report(const struct analysis *analysis, struct destination *destination,
				  const struct stat_report_flags *flags, const struct exit_profile *profile,
				  const GArray *verdicts)
{
	static void (*const writers[])(const struct stat_report *, FILE *) = { stat_text, stat_csv, stat_json,
									       stat_folded };
	g_autofree char *title = analysis_input_title(&analysis->inputs[0]);
	struct stat_report report = stat_flags_report(&flags->stat);
	const struct exits *exits = analysis->pipeline->exits;
	FILE *out;

	TRY(destination_open(destination, &out));
	report.title = title;
	report.pipeline = analysis->pipeline;
	report.profile = profile;
	report.verdicts = verdicts;
	report.filter = analysis->filter;
	report.tree = flags->tree;
	report.elapsed_ns = exits->end_ns - exits->schedule.start_ns;
	report.lost = analysis->pipeline->recording->lost;
	report.columns = destination_columns(destination);
	report.all_unresolved = analysis->options->sources.verbose;
	writers[flags->format](&report, out);
	TRY(destination_close(destination, out));
	if (flags->format == STAT_CSV || flags->format == STAT_FOLDED) {
		bool has_names = flags->format == STAT_FOLDED || flags->last ||
				 key_list_has(&report.keys, key_find("symbol")) ||
				 key_list_has(&report.keys, key_find("culprit"));
		g_autoptr(GArray) unresolved = exit_profile_unresolved(profile, analysis->pipeline);
		analysis_warn_of_unresolved(analysis,
					    g_array_set_size(unresolved, has_names ? unresolved->len : 0));
	} else {
		drops_warn(analysis->pipeline->recording, analysis->filter, &warnings_to_stderr);
	}
	return NULL;
}

static struct error *write_only_verdicts(const struct analysis *analysis, struct destination *destination,
					 enum stat_format format, const GArray *verdicts)
{
	FILE *out;

	TRY(destination_open(destination, &out));
	(format == STAT_JSON ? stat_json_verdicts : stat_text_verdicts)(
		&(struct stat_report){ .pipeline = analysis->pipeline, .verdicts = verdicts }, out);
	TRY(destination_close(destination, out));
	warnings_add(&warnings_to_stderr, "%s has no exits. For those too, record with --exits",
		     analysis->path);
	return NULL;
}

static struct error *run(struct analysis_flags *shared, const struct stat_report_flags *flags)
{
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	const struct key *cpu = key_find("cpu");
	SCOPED(exit_profile_deinit)
	struct exit_profile profile = { key_list_has(&flags->stat.keys, cpu) ||
						filter_uses(&shared->filter, cpu),
					flags->stat.slow_ns, flags->last };
	struct pipeline_options options = {
		.stacks = flags->format == STAT_FOLDED || flags->tree || flags->last || flags->stat.slow_ns ||
			  key_list_needs_stacks(&flags->stat.keys),
		.samples = NO_SAMPLES,
		.guest_events = true,
		.exits = { exit_profile_add, &profile, flags->stat.device },
	};

	exit_profile_init(&profile);
	TRY(analysis_flags_open(shared, &options, &analysis));
	TRY(analysis_run(&analysis, options, pipeline_drop_samples, NULL));
	g_autoptr(GArray) verdicts = verdicts_create(analysis.pipeline, &shared->filter);
	if (verdicts->len && !analysis.pipeline->exits &&
	    (flags->format == STAT_TEXT || flags->format == STAT_JSON))
		return write_only_verdicts(&analysis, &shared->destination, flags->format, verdicts);
	TRY(check_events(&analysis, flags->stat.device));
	exit_profile_select(&profile, analysis.pipeline, &shared->filter);
	filter_explain_nothing(&shared->filter, &warnings_to_stderr);
	return write_report(&analysis, &shared->destination, flags, &profile, verdicts);
}

int command_stat_report(char **argv)
{
	struct stat_report_flags flags = { .stat.percent_limit = -1 };
	SCOPED(analysis_flags_deinit) struct analysis_flags shared;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &shared },
		{ "Output", stat_report_flag_table, &flags },
		{ NULL, stat_flag_table, &flags.stat },
		{ "Filters", exit_filter_flags, &shared.filter },
		{ NULL, analysis_filter_flags, &shared },
		{ "Symbols", symbol_flag_table, &shared.options.sources },
		{ 0 },
	};

	analysis_flags_init(&shared);
	int status = flags_parse(argv + 2, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&shared, &flags)) : status;
}
