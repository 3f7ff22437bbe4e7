#include "host/base/text.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/messages.h"
#include "host/report/formats.h"
#include "host/report/overview.h"

#include <sys/ioctl.h>

#define DEFAULT_KEYS "machine,comm,dso,symbol"

struct report_flags {
	struct key_list keys;
	const struct format *format;
	double percent_limit; /* Negative unless it is given. */
	enum tree_order tree;
	bool children;
};

static bool has_key(const struct key_list *keys, const struct key *key)
{
	for (size_t i = 0; i < keys->count; i++) {
		if (keys->at[i] == key)
			return true;
	}
	return false;
}

static struct error *set_keys(const struct flag *flag, const char *value, void *field)
{
	g_auto(GStrv) names = g_strsplit(value, ",", -1);
	struct key_list *keys = field;

	keys->count = 0;
	for (char **name = names; *name; name++) {
		const struct key *key = key_find(g_strstrip(*name));
		if (!key) {
			g_autoptr(GString) known = g_string_new(NULL);
			for (key = all_keys; key->name; key++)
				g_string_append_printf(known, "%s%s", known->len ? ", " : "", key->name);
			return error_new("unknown key \"%s\"; the keys are %s", *name, known->str);
		}
		if (!has_key(keys, key))
			keys->at[keys->count++] = key;
	}
	return keys->count ? NULL : error_new("the list is empty");
}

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

/* perf's longer form, such as "graph,0.5,caller", is read for its order. */
static struct error *set_tree(const struct flag *flag, const char *value, void *field)
{
	static const char *const orders[] = {
		[TREE_NONE] = "none", [TREE_CALLER] = "caller", [TREE_CALLEE] = "callee"
	};
	g_auto(GStrv) words = g_strsplit(value ? value : "caller", ",", -1);

	for (size_t order = 0; order < G_N_ELEMENTS(orders); order++) {
		if (g_strv_contains((const char *const *)words, orders[order])) {
			*(enum tree_order *)field = (enum tree_order)order;
			return NULL;
		}
	}
	return error_new("give none, caller or callee");
}

static struct error *set_false(const struct flag *flag, const char *value, void *field)
{
	*(bool *)field = false;
	return NULL;
}

#define AT(field) offsetof(struct report_flags, field)

static const struct flag report_flag_table[] = {
	{ 's', "sort", "KEY,...", set_keys, AT(keys), "the columns (" DEFAULT_KEYS ")" },
	{ 0, "format", "FORMAT", set_format, AT(format), "text, csv, json or folded" },
	{ 0, "percent-limit", "N", flag_set_percent, AT(percent_limit),
	  "text leaves out rows under N% (0.1; 0.5 with -g)" },
	{ 'g', "call-graph", "[ORDER]", set_tree, AT(tree), "stacks as a tree: caller, callee or none" },
	{ 0, "children", NULL, flag_set_true, AT(children), "add to each row what it calls" },
	{ 0, "no-children", NULL, set_false, AT(children) },
	{ 0, "stdio", NULL, flag_ignore },
	{ 'n', "show-nr-samples", NULL, flag_ignore },
	{ 0 },
};

static void print_keys(void)
{
	puts("\nKeys:");
	for (const struct key *key = all_keys; key->name; key++)
		printf("  %-12s%s\n", key->name, key->help);
}

static const struct usage usage = {
	.synopsis = "kvmprof report [-i FILE] [--sort KEY,...] [--format FORMAT] [FLAGS]",
	.description = "Shows where the time in a recording went, in the host and in each guest.",
	.print_more = print_keys,
};

static size_t output_columns(FILE *out)
{
	const char *setting = g_getenv("COLUMNS");
	struct winsize window;
	guint64 columns;

	if (setting && g_ascii_string_to_unsigned(setting, 10, 1, 100000, &columns, NULL))
		return columns;
	return ioctl(fileno(out), TIOCGWINSZ, &window) ? 0 : window.ws_col;
}

/* Where guests' processes are known, they say more to a reader than the names of vCPU threads. */
static struct key_list default_keys(const struct pipeline *pipeline, const struct report_flags *flags)
{
	bool by_task = flags->format->write == format_text &&
		       g_hash_table_size(pipeline->machines->guest_tasks.tasks);
	struct key_list keys;

	error_destroy(set_keys(NULL, by_task ? "machine,task,dso,symbol" : DEFAULT_KEYS, &keys));
	if (recording_sampled_events(pipeline->recording) > 1)
		keys.at[keys.count++] = key_find("event");
	return keys;
}

static struct error *write_report(const struct analysis *analysis, const struct report_flags *flags,
				  const struct profile *profile)
{
	g_autofree char *title =
		text_printable(g_str_equal(analysis->input, "-") ? "standard input" : analysis->input);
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
	return has_key(&flags->keys, key_find(name)) || filter_uses(&analysis->filter, key_find(name));
}

static struct error *run(struct analysis *analysis, const struct report_flags *flags)
{
	SCOPED(profile_deinit) struct profile profile;
	struct pipeline_options options = {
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
		{ "Filters", analysis_filter_flags, &analysis },
		{ "Symbols", symbol_flag_table, &analysis.symbols },
		{ 0 },
	};

	analysis_init(&analysis);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&analysis, &flags)) : status;
}
