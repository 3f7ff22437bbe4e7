#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
#include "host/cli/flags/output_flags.h"
#include "host/cli/flags/stack_flags.h"
#include "host/cli/messages.h"
#include "host/cli/reports.h"
#include "host/output/diff/diff_formats.h"
#include "host/output/diff/diff_mismatches.h"

#define DEFAULT_KEYS "machine,mode,symbol"

struct diff_flags {
	struct key_list keys;
	const struct format *format;
	double percent_limit; /* Negative unless it is given. */
	bool children;
	struct stack_options stacks;
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	return format_choose(value, diff_formats, field);
}

#define AT(field) offsetof(struct diff_flags, field)

static const struct flag diff_flag_table[] = {
	{ 's', "sort", "KEY,...", flag_set_sample_keys, AT(keys),
	  "what rows are matched by (" DEFAULT_KEYS ")" },
	{ 0, "format", "FORMAT", set_format, AT(format), "text, csv, json, folded or html" },
	{ 0, "percent-limit", "N", flag_set_percent, AT(percent_limit),
	  "text leaves out changes under N points (0.1)" },
	{ 0, "children", NULL, flag_set_true, AT(children), "add to each row what it calls" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof diff [BEFORE AFTER] [--format FORMAT] [FLAGS]",
	.description = "Shows what grew and shrank between two recordings, as shares of each.\n"
		       "Without files it compares the last two: " DEFAULT_RECORDING
		       ".old and " DEFAULT_RECORDING ".",
	.print_more = print_sample_keys,
	.operands = OPERANDS_ANYWHERE,
};

/* An error is wrong usage. */
static struct error *settle(struct analysis_flags *shared, const struct diff_flags *flags, char **files)
{
	char *last_two[] = { DEFAULT_RECORDING ".old", DEFAULT_RECORDING, NULL };

	if (!files && !shared->options.paths->len && !access(last_two[BEFORE], F_OK))
		files = last_two;
	for (; files && *files; files++)
		TRY(analysis_flags_add_input(shared, *files));
	if (shared->options.paths->len != SIDES)
		return error_new("give two recordings: the one before, and the one after");
	return format_check_output(flags->format, &shared->destination);
}

/* A recording without samples has no shares to compare. */
static struct error *check_sides(const struct profiles *profiles, bool *ret_has_several_events)
{
	const struct report_input *inputs = profiles->inputs;
	g_autoptr(GPtrArray) before = report_inputs_events((struct report_inputs){ inputs + BEFORE, 1 });
	g_autoptr(GPtrArray) after = report_inputs_events((struct report_inputs){ inputs + AFTER, 1 });

	if (!before->len || !after->len)
		return error_new("%s has no samples to compare", inputs[before->len ? AFTER : BEFORE].title);
	*ret_has_several_events = before->len > 1 || after->len > 1;
	return NULL;
}

static struct error *run(struct analysis_flags *shared, const struct diff_flags *flags)
{
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	SCOPED(profiles_deinit) struct profiles profiles = { 0 };
	struct report report = { .keys = flags->keys,
				 .children = flags->children,
				 .percent_limit = flags->percent_limit < 0 ? 0.1 : flags->percent_limit,
				 .limit_is_default = flags->percent_limit < 0 };
	bool by_event = false;

	if (!report.keys.count)
		TRY(flag_set_sample_keys(NULL, DEFAULT_KEYS, &report.keys));
	TRY(analysis_flags_open(shared, &(struct pipeline_options){ .machines.stable_names = true },
				&analysis));
	TRY(profiles_init(&profiles, &analysis, &flags->stacks,
			  &(struct profiles_request){ report.keys,
						      flags->format->needs_stacks || flags->children,
						      .callers_addresses = flags->children }));
	TRY(check_sides(&profiles, &by_event));
	if (by_event && !flags->keys.count)
		key_list_add(&report.keys, key_find("event"));
	TRY(reports_write(&profiles, flags->format, &report, &shared->destination));
	g_autoptr(GPtrArray) mismatches =
		flags->format->explains_unresolved ? NULL : diff_mismatches(&report);
	for (size_t i = 0; mismatches && i < mismatches->len; i++)
		warnings_add(&warnings_to_stderr, "%s", (const char *)mismatches->pdata[i]);
	return NULL;
}

int command_diff(char **argv)
{
	struct diff_flags flags = { .format = diff_formats, .percent_limit = -1 };
	SCOPED(analysis_flags_deinit) struct analysis_flags shared;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &shared },
		{ "Output", diff_flag_table, &flags },
		{ "Stacks", stack_flag_table, &flags.stacks },
		{ "Filters", sample_filter_flags, &shared },
		{ NULL, analysis_filter_flags, &shared },
		{ "Symbols", symbol_flag_table, &shared.options.sources },
		{ 0 },
	};
	char **files = NULL;

	analysis_flags_init(&shared);
	shared.takes_many = true;
	int status = flags_parse(argv + 1, &usage, groups, &files);
	if (status == FLAGS_PARSED) {
		struct error *err = settle(&shared, &flags, files);
		status = err ? flags_misuse("diff", err) : message_failure(run(&shared, &flags));
	}
	stack_flags_deinit(&flags.stacks);
	return status;
}
