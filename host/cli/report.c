#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/messages.h"
#include "host/cli/output_flags.h"
#include "host/report/overview.h"

#define DEFAULT_KEYS "machine,comm,dso,symbol"

struct report_flags {
	struct key_list keys;
	const struct format *format;
	double percent_limit; /* Negative unless it is given. */
	enum tree_order tree;
	bool children;
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	g_autoptr(GString) known = g_string_new(NULL);

	for (const struct format *format = all_formats; format->name; format++) {
		if (g_str_equal(value, format->name)) {
			*(const struct format **)field = format;
			return NULL;
		}
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", format->name);
	}
	return error_new("unknown format \"%s\"; the formats are %s", value, known->str);
}

static struct error *set_false(const struct flag *flag, const char *value, void *field)
{
	*(bool *)field = false;
	return NULL;
}

#define AT(field) offsetof(struct report_flags, field)

static const struct flag report_flag_table[] = {
	{ 's', "sort", "KEY,...", flag_set_sample_keys, AT(keys), "the columns (" DEFAULT_KEYS ")" },
	{ 0, "format", "FORMAT", set_format, AT(format), "text, csv, json or folded" },
	{ 0, "percent-limit", "N", flag_set_percent, AT(percent_limit),
	  "text leaves out rows under N% (0.1; 0.5 with -g)" },
	{ 'g', "call-graph", "[ORDER]", flag_set_tree, AT(tree), "stacks as a tree: caller, callee or none" },
	{ 0, "children", NULL, flag_set_true, AT(children), "add to each row what it calls" },
	{ 0, "no-children", NULL, set_false, AT(children) },
	{ 0, "stdio", NULL, flag_ignore },
	{ 'n', "show-nr-samples", NULL, flag_ignore },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof report [-i FILE] [--sort KEY,...] [--format FORMAT] [FLAGS]",
	.description = "Shows where the time in a recording went, in the host and in each guest.",
	.print_more = print_sample_keys,
};

/* Where guests' processes are known, they say more to a reader than the names of vCPU threads. */
static struct key_list default_keys(const struct pipeline *pipeline, const struct report_flags *flags)
{
	bool by_task = flags->format->write == format_text &&
		       g_hash_table_size(pipeline->machines->guest_tasks.tasks);
	struct key_list keys;

	error_destroy(flag_set_sample_keys(NULL, by_task ? "machine,task,dso,symbol" : DEFAULT_KEYS, &keys));
	if (pipeline_sampled_events(pipeline, &(uint64_t){ 0 }) > 1)
		keys.at[keys.count++] = key_find("event");
	return keys;
}

static struct error *write_report(const struct analysis *analysis, const struct report_flags *flags,
				  const struct profile *profile)
{
	g_autofree char *title = analysis_title(analysis);
	FILE *out;

	TRY(analysis_open_output(analysis, &out));
	struct report report = {
		.title = title,
		.pipeline = analysis->pipeline,
		.profile = profile,
		.keys = flags->keys,
		.columns = output_columns(out),
		.tree = flags->tree,
		.children = flags->children,
		.percent_limit = flags->percent_limit >= 0 ? flags->percent_limit
				 : flags->tree		   ? 0.5
							   : 0.1,
		.all_gaps = analysis->symbols.verbose,
	};
	if (!report.keys.count)
		report.keys = default_keys(report.pipeline, flags);
	flags->format->write(&report, out);
	TRY(analysis_close_output(analysis, out));
	if (!flags->format->explains_gaps) {
		g_autoptr(GArray) gaps = overview_gaps(report.pipeline, profile);
		analysis_warn_of_gaps(analysis, gaps);
	}
	return NULL;
}

static bool needs_key(const struct analysis *analysis, const struct report_flags *flags, const char *name)
{
	return key_list_has(&flags->keys, key_find(name)) || filter_uses(&analysis->filter, key_find(name));
}

static struct error *run(struct analysis *analysis, const struct report_flags *flags)
{
	SCOPED(profile_deinit) struct profile profile;
	struct pipeline_options options = {
		.samples = filter_uses(&analysis->filter, key_find("event")) ? ALL_SAMPLES : PROFILE_SAMPLES,
		.stacks = flags->format->needs_stacks || flags->tree || flags->children,
		.merge_threads = !needs_key(analysis, flags, "pid") && !needs_key(analysis, flags, "tid"),
	};

	profile_init(&profile, needs_key(analysis, flags, "cpu"));
	TRY(analysis_run(analysis, options, profile_add, &profile));
	profile_select(&profile, analysis->pipeline, &analysis->filter);
	filter_explain_nothing(&analysis->filter, &warnings_to_stderr);
	return write_report(analysis, flags, &profile);
}

int command_report(char **argv)
{
	struct report_flags flags = { .format = all_formats, .percent_limit = -1 };
	SCOPED(analysis_deinit) struct analysis analysis;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &analysis },
		{ "Output", report_flag_table, &flags },
		{ "Filters", sample_filter_flags, &analysis },
		{ NULL, analysis_filter_flags, &analysis },
		{ "Symbols", symbol_flag_table, &analysis.symbols },
		{ 0 },
	};

	analysis_init(&analysis);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&analysis, &flags)) : status;
}
