#include "host/output/info/info.h"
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

struct info_flags {
	bool json, maps;
};

static const struct flag info_flag_table[] = {
	{ 0, "format", "FORMAT", set_format, offsetof(struct info_flags, json), "text or json" },
	{ 0, "maps", NULL, flag_set_true, offsetof(struct info_flags, maps),
	  "also each machine's threads, maps and files" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof info [-i FILE] [--format text|json] [--maps]",
	.description = "Says what a recording holds: its host, events, machines and records.",
};

static struct error *run(struct analysis *analysis, const struct info_flags *flags)
{
	FILE *out;

	TRY(analysis_run(analysis,
			 (struct pipeline_options){ .ignore_exits = true, .machines.keep_maps = flags->maps },
			 pipeline_drop_samples, NULL));
	TRY(analysis_open_output(analysis, &out));
	(flags->json ? info_write_json : info_write_text)(analysis->pipeline, out);
	return analysis_close_output(analysis, out);
}

int command_info(char **argv)
{
	struct info_flags flags = { 0 };
	SCOPED(analysis_deinit) struct analysis analysis;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &analysis },
		{ "Output", info_flag_table, &flags },
		{ 0 },
	};

	analysis_init(&analysis);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&analysis, &flags)) : status;
}
