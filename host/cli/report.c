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
	double percent_limit;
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

static struct error *check_call_graph(const struct flag *flag, const char *value, void *field)
{
	return g_strcmp0(value, "none")
		       ? error_new("the text report is flat (-g none); --format folded gives the stacks")
		       : NULL;
}

#define AT(field) offsetof(struct report_flags, field)

static const struct flag report_flag_table[] = {
	{ 's', "sort", "KEY,...", set_keys, AT(keys), "the columns (" DEFAULT_KEYS ")" },
	{ 0, "format", "FORMAT", set_format, AT(format), "text, csv, json or folded" },
	{ 0, "percent-limit", "N", flag_set_percent, AT(percent_limit),
	  "text sums up the rows under N% (0.1)" },
	{ 'g', "call-graph", "[none]", check_call_graph },
	{ 0, "no-children", NULL, flag_ignore },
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
		.percent_limit = flags->percent_limit,
		.all_gaps = analysis->symbols.verbose,
	};
	if (!report.keys.count)
		error_destroy(set_keys(NULL,
				       recording_sampled_events(report.pipeline->recording) > 1
					       ? DEFAULT_KEYS ",event"
					       : DEFAULT_KEYS,
				       &report.keys));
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
		.stacks = flags->format->needs_stacks,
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
	struct report_flags flags = { .format = all_formats, .percent_limit = 0.1 };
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
