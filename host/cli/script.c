#include "host/report/script.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/messages.h"

static const struct flag script_flag_table[] = {
	{ 'G', "hide-call-graph", NULL, flag_set_true, 0, "one line for each sample, without its stack" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof script [-i FILE] [FLAGS]",
	.description = "Prints every sample in time order, in the layout of perf script.\n"
		       "A guest's sample starts with [MACHINE].",
};

static struct error *run(struct analysis *analysis, bool hide_stacks)
{
	SCOPED(script_release) struct script *script = NULL;
	FILE *out;

	TRY(script_create(&script));
	TRY(analysis_run(analysis, (struct pipeline_options){ .stacks = !hide_stacks, .addresses = true },
			 script_add, script));
	TRY(analysis_open_output(analysis, &out));
	struct gap_counter counter = gap_counter_make();
	SCOPED(error_release)
	struct error *err = script_write(script, analysis->pipeline, &analysis->filter, &counter, out);
	g_autoptr(GArray) gaps = gap_counter_finish(&counter);
	TRY(analysis_close_output(analysis, out));
	filter_explain_nothing(&analysis->filter, &warnings_to_stderr);
	analysis_warn_of_gaps(analysis, gaps);
	return TAKE(err);
}

int command_script(char **argv)
{
	bool hide_stacks = false;
	SCOPED(analysis_deinit) struct analysis analysis;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &analysis },
		{ "Output", script_flag_table, &hide_stacks },
		{ "Filters", sample_filter_flags, &analysis },
		{ NULL, analysis_filter_flags, &analysis },
		{ "Symbols", symbol_flag_table, &analysis.symbols },
		{ 0 },
	};

	analysis_init(&analysis);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&analysis, hide_stacks)) : status;
}
