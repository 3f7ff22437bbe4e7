#include "host/report/info.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/messages.h"

static struct error *set_format(const struct flag *flag, const char *value, void *json)
{
	*(bool *)json = g_str_equal(value, "json");
	return *(bool *)json || g_str_equal(value, "text")
		       ? NULL
		       : error_new("unknown format \"%s\"; the formats are text, json", value);
}

static const struct flag info_flag_table[] = {
	{ 0, "format", "FORMAT", set_format, 0, "text or json" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof info [-i FILE] [--format text|json]",
	.description = "Says what a recording holds: its host, events, machines and records.",
};

static struct error *run(struct analysis *analysis, bool json)
{
	FILE *out;

	TRY(analysis_run(analysis, (struct pipeline_options){ .ignore_exits = true }, pipeline_drop_samples,
			 NULL));
	TRY(analysis_open_output(analysis, &out));
	(json ? info_write_json : info_write_text)(analysis->pipeline, out);
	return analysis_close_output(analysis, out);
}

int command_info(char **argv)
{
	bool json = false;
	SCOPED(analysis_deinit) struct analysis analysis;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &analysis },
		{ "Output", info_flag_table, &json },
		{ 0 },
	};

	analysis_init(&analysis);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&analysis, json)) : status;
}
