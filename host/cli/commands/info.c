#include "host/output/info/info.h"
#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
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

static struct error *run(struct analysis_flags *shared, const struct info_flags *flags)
{
	struct pipeline_options options = { .ignore_exits = true, .machines.keep_maps = flags->maps };
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	FILE *out;

	TRY(analysis_flags_open(shared, &options, &analysis));
	TRY(analysis_run(&analysis, options, pipeline_drop_samples, NULL));
	TRY(destination_open(&shared->destination, &out));
	(flags->json ? info_write_json : info_write_text)(analysis.pipeline, out);
	return destination_close(&shared->destination, out);
}

int command_info(char **argv)
{
	struct info_flags flags = { 0 };
	SCOPED(analysis_flags_deinit) struct analysis_flags shared;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &shared },
		{ "Output", info_flag_table, &flags },
		{ 0 },
	};

	analysis_flags_init(&shared);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&shared, &flags)) : status;
}
