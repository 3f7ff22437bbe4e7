#include "host/analysis/overview.h"
#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
#include "host/cli/flags/output_flags.h"
#include "host/cli/flags/stack_flags.h"
#include "host/cli/messages.h"
#include "host/cli/reports.h"
#include "host/output/grid.h"
#include "host/output/report/perf_header.h"
#include "host/output/report/perf_table.h"

#define DEFAULT_KEYS "machine,comm,dso,symbol"
#define BRANCH_KEYS "machine,comm,dso-from,symbol-from,dso-to,symbol-to,mispredict"
#define WAIT_KEYS "vm,wait,guest-comm,symbol"
#define MEMORY_KEYS "machine,symbol,data-symbol,data-dso,mem"
#define MODE_FIELDS "+overhead_sys,overhead_us,overhead_guest_sys,overhead_guest_us"
#define DEFAULT_PARENT "^(__[a-z0-9]+_)?sys_|^(do|exc)_page_fault"

enum {
	HELP_WIDTH = 80
};

/* The flags of perf report that change the text's layout. */
struct layout_flags {
	struct perf_fields fields;
	const char *separator;
	bool samples, header, header_only;
};

struct report_flags {
	struct layout_flags layout;
	struct key_list keys;
	const struct format *format;
	double percent_limit; /* Negative unless it is given. */
	enum tree_order tree;
	bool children, frames_have_lines, branches, memory;
	bool has_parent; /* --parent was given. */
	struct stack_options stacks;
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	return format_choose(value, all_formats, field);
}

static struct error *set_false(const struct flag *flag, const char *value, void *field)
{
	*(bool *)field = false;
	return NULL;
}

static struct error *set_tree(const struct flag *flag, const char *value, void *settings)
{
	struct report_flags *flags = settings;

	flags->frames_have_lines = value && (strstr(value, "srcline") || strstr(value, "address"));
	return flag_set_tree(flag, flags->frames_have_lines && !strchr(value, ',') ? NULL : value,
			     &flags->tree);
}

/* The flag's detail stands for a list. */
static struct error *add_fields(const struct flag *flag, const char *value, void *fields)
{
	return perf_fields_parse(fields, value ? value : flag->detail);
}

static struct error *set_separator(const struct flag *flag, const char *value, void *field)
{
	if (strpbrk(value, ".%'\n") || strpbrk(value, G_CSET_DIGITS))
		return error_new("a separator cannot have a digit, a line break or one of . %% '");
	return flag_set_text(flag, value, field);
}

#define AT(field) offsetof(struct report_flags, field)

static const struct flag report_flag_table[] = {
	{ 's', "sort", "KEY,...", flag_set_sample_keys, AT(keys), "the columns (" DEFAULT_KEYS ")" },
	{ 0, "format", "FORMAT", set_format, AT(format), "text, csv, json, folded, html, pprof or firefox" },
	{ 0, "percent-limit", "N", flag_set_percent, AT(percent_limit),
	  "text leaves out rows under N% (0.1; 0.5 with -g)" },
	{ 'g', "call-graph", "[ORDER]", set_tree, 0, "a tree: caller, callee or none; ,srcline adds lines" },
	{ 0, "children", NULL, flag_set_true, AT(children), "add to each row what it calls" },
	{ 0, "no-children", NULL, set_false, AT(children) },
	{ 'b', "branch-stack", NULL, flag_set_true, AT(branches),
	  "count branches, by source and target (record -b)" },
	{ 0, "mem-mode", NULL, flag_set_true, AT(memory), "by the data that was accessed (record -d)" },
	{ 0, "stdio", NULL, flag_ignore },
	{ 0 },
};

static const struct flag layout_flag_table[] = {
	{ 'F', "fields", "KEY,...", add_fields, AT(layout.fields),
	  "a plain table of these; after +, of these too" },
	{ 't', "field-separator", "TEXT", set_separator, AT(layout.separator),
	  "a plain table, with this between its columns" },
	{ 'n', "show-nr-samples", NULL, flag_set_true, AT(layout.samples) },
	{ 0, "show-total-period", NULL, add_fields, AT(layout.fields), NULL, "+period" },
	{ 0, "show-cpu-utilization", NULL, add_fields, AT(layout.fields), NULL, MODE_FIELDS },
	{ 0, "showcpuutilization", NULL, add_fields, AT(layout.fields), NULL, MODE_FIELDS },
	{ 0, "header", NULL, flag_set_true, AT(layout.header), "first the host and events, as comments" },
	{ 0, "header-only", NULL, flag_set_true, AT(layout.header_only), "only those" },
	{ 0 },
};

static const struct flag parent_flag_table[] = {
	{ 0, "parent", "REGEX", flag_set_regex, offsetof(struct analysis_flags, options.parent),
	  "add a column for the innermost caller that matches" },
	{ 'x', "exclude-other", NULL, flag_set_true, offsetof(struct analysis_flags, filter.hide_parentless),
	  "only samples that have such a parent" },
	{ 0 },
};

static void print_keys_and_figures(void)
{
	g_autofree char *names = perf_figure_names();

	print_sample_keys();
	puts("\nFor --fields also:");
	paragraph_write("  ", names, HELP_WIDTH, stdout);
}

static const struct usage usage = {
	.synopsis = "kvmprof report [-i FILE]... [--sort KEY,...] [--format FORMAT] [FLAGS]",
	.description = "Shows where the time in a recording went, in the host and in each guest.\n"
		       "Several recordings are merged, as are those in a directory of record --every.",
	.print_more = print_keys_and_figures,
};

static bool wants_plain_table(const struct layout_flags *layout)
{
	return layout->fields.count || layout->separator;
}

/* Where guests' processes are known, they say more to a reader than the names of vCPU threads. */
static struct key_list default_keys(const struct analysis *analysis, const struct report_flags *flags)
{
	bool has_tasks = analysis->all.has_guest_tasks,
	     by_event = analysis->all.has_several_events && !analysis->filter->off_cpu, by_weight = false,
	     by_waits = false;
	struct key_list keys;

	for (size_t i = 0; i < analysis->count; i++) {
		const struct pipeline *pipeline = analysis->inputs[i].pipeline;
		if (!pipeline)
			continue;
		has_tasks |= pipeline->machines->guest_tasks.has_any;
		by_event |= pipeline_sampled_events(pipeline, &(uint64_t){ 0 }) > 1;
		by_waits |= pipeline->recording->format_version;
		by_weight |= flags->memory && pipeline_has_fields(pipeline, key_find("weight")->field);
	}
	bool by_task = has_tasks && flags->format->write == format_text && !wants_plain_table(&flags->layout);
	g_autofree char *names = g_strconcat(analysis->all.has_several_hosts ? "host," : "",
					     flags->branches			     ? BRANCH_KEYS
					     : analysis->filter->off_cpu && by_waits ? WAIT_KEYS
					     : flags->memory			     ? MEMORY_KEYS
					     : by_task ? "machine,task,dso,symbol"
						       : DEFAULT_KEYS,
					     by_weight ? ",weight" : "", by_event ? ",event" : "", NULL);
	error_destroy(flag_set_sample_keys(NULL, names, &keys));
	return keys;
}

static struct key_list shown_keys(const struct analysis *analysis, const struct report_flags *flags)
{
	const struct perf_fields *fields = &flags->layout.fields;
	struct key_list keys =
		flags->keys.count || fields->replace_defaults ? flags->keys : default_keys(analysis, flags);

	perf_fields_add_keys(fields, &keys);
	if (flags->has_parent)
		key_list_add(&keys, key_find("parent"));
	return keys;
}

/* As in perf, the fields that are added with "+" come after the usual figures and before the keys. */
static void add_default_figures(struct layout_flags *layout, bool children)
{
	struct perf_fields given = layout->fields;

	layout->fields.count = 0;
	if (children)
		perf_fields_add(&layout->fields, (struct perf_field){ .figure = FIGURE_CHILDREN });
	perf_fields_add(&layout->fields, (struct perf_field){ .figure = FIGURE_OVERHEAD });
	if (layout->samples)
		perf_fields_add(&layout->fields, (struct perf_field){ .figure = FIGURE_SAMPLES });
	for (size_t i = 0; i < given.count; i++)
		perf_fields_add(&layout->fields, given.at[i]);
}

static struct error *settle_layout(struct report_flags *flags)
{
	struct layout_flags *layout = &flags->layout;
	bool is_plain = wants_plain_table(layout);

	if ((is_plain || layout->header) && flags->format->write != format_text)
		return error_new("--fields, -t and --header are for text, not for --format %s",
				 flags->format->name);
	if (is_plain && flags->tree)
		return error_new("--fields and -t make a table, so they cannot go with a call tree");
	if (is_plain && !layout->fields.replace_defaults)
		add_default_figures(layout, flags->children);
	flags->children |=
		perf_fields_have(&layout->fields, (struct perf_field){ .figure = FIGURE_CHILDREN });
	return NULL;
}

/* What one flag implies for the others. An error is wrong usage. */
static struct error *settle(struct analysis_flags *shared, struct report_flags *flags)
{
	struct key_list keys = flags->keys;

	perf_fields_add_keys(&flags->layout.fields, &keys);
	shared->filter.off_cpu |= key_list_has(&keys, key_find("wait"));
	flags->has_parent = shared->options.parent;
	if (!shared->options.parent &&
	    (shared->filter.hide_parentless || key_list_has(&keys, key_find("parent"))))
		TRY(flag_set_regex(NULL, DEFAULT_PARENT, &shared->options.parent));
	flags->branches |= key_list_details(&keys) & BRANCH_DETAILS;
	flags->frames_have_lines |= flags->stacks.branch_history;
	if (flags->stacks.branch_history && !flags->tree && flags->format->write == format_text)
		flags->tree = TREE_CALLEE;
	TRY(settle_layout(flags));
	if (flags->branches &&
	    (flags->tree || flags->children || flags->format->needs_stacks || flags->stacks.branch_history))
		return error_new(
			"branches have no stacks; --branch-history puts them into those of the samples");
	return format_check_output(flags->format, &shared->destination);
}

struct text_report {
	struct report report;
	const struct layout_flags *layout;
};

struct headed_inputs {
	struct report_inputs inputs;
	FILE *out;
};

static bool load_and_write_header(void *context, size_t index)
{
	const struct headed_inputs *headed = context;

	if (headed->inputs.load && !headed->inputs.load(headed->inputs.context, index))
		return false;
	perf_header_write(headed->inputs.at[index].pipeline->recording, headed->out);
	return true;
}

/* @report is that of a struct text_report. */
static void write_text(const struct report *report, FILE *out)
{
	const struct layout_flags *layout = ((const struct text_report *)report)->layout;
	struct headed_inputs headed = { report->inputs, out };
	struct report shown = *report;

	if (layout->header) {
		shown.inputs.load = load_and_write_header;
		shown.inputs.context = &headed;
	}
	if (wants_plain_table(layout))
		perf_table_write(&shown, &layout->fields, layout->separator, out);
	else
		format_text(&shown, out);
}

static struct error *write_report(struct profiles *profiles, struct destination *destination,
				  const struct report_flags *flags, struct report report)
{
	struct text_report text = { report, &flags->layout };
	struct format format = *flags->format;

	if (format.write == format_text) {
		format.write = write_text;
		format.explains_unresolved = !wants_plain_table(&flags->layout);
	}
	return reports_write(profiles, &format, &text.report, destination);
}

static struct error *run(struct analysis_flags *shared, const struct report_flags *flags)
{
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	SCOPED(profiles_deinit) struct profiles profiles = { 0 };

	if (flags->layout.header_only)
		return reports_write_headers(shared);
	TRY(analysis_flags_open(shared, &(struct pipeline_options){ 0 }, &analysis));
	if (flags->memory && !pipeline_has_fields(analysis.pipeline, PERF_SAMPLE_ADDR))
		return error_new("%s has no data addresses: record with -d", analysis.path);
	struct profiles_request request = { shown_keys(&analysis, flags),
					    flags->format->needs_stacks || flags->tree || flags->children,
					    flags->branches,
					    flags->format->timing,
					    flags->children &&
						    (!flags->tree || flags->format->write != format_text),
					    flags->frames_have_lines };
	TRY(profiles_init(&profiles, &analysis, &flags->stacks, &request));
	/* The default keys depend on what the records have shown. */
	struct report report = {
		.keys = shown_keys(&analysis, flags),
		.tree = flags->tree,
		.children = flags->children,
		.frames_have_lines = flags->frames_have_lines,
		.limit_is_default = flags->percent_limit < 0,
		.percent_limit = flags->percent_limit >= 0 ? flags->percent_limit
				 : flags->tree		   ? 0.5
							   : 0.1,
	};
	return write_report(&profiles, &shared->destination, flags, report);
}

int command_report(char **argv)
{
	struct report_flags flags = { .format = all_formats, .percent_limit = -1 };
	SCOPED(analysis_flags_deinit) struct analysis_flags shared;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &shared },
		{ NULL, time_of_day_flags, &shared },
		{ "Output", report_flag_table, &flags },
		{ "Text as in perf report", layout_flag_table, &flags },
		{ "Stacks", stack_flag_table, &flags.stacks },
		{ NULL, parent_flag_table, &shared },
		{ "Filters", sample_filter_flags, &shared },
		{ NULL, analysis_filter_flags, &shared },
		{ "Symbols", symbol_flag_table, &shared.options.sources },
		{ 0 },
	};

	analysis_flags_init(&shared);
	shared.takes_many = shared.takes_periods = true;
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	if (status == FLAGS_PARSED) {
		struct error *err = settle(&shared, &flags);
		status = err ? flags_misuse("report", err) : message_failure(run(&shared, &flags));
	}
	stack_flags_deinit(&flags.stacks);
	return status;
}
