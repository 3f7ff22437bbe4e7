#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/messages.h"
#include "host/output/info/build_ids.h"

static const struct flag buildid_flag_table[] = {
	{ 'H', "with-hits", NULL, flag_set_true, 0, "only those that were sampled" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof buildid-list [-i FILE] [--with-hits]",
	.description = "Prints the build id and path of each file and kernel in a recording.\n"
		       "A guest's have [MACHINE] before the path.",
};

static struct error *run(struct analysis *analysis, bool only_sampled)
{
	FILE *out;

	TRY(analysis_run(analysis, (struct pipeline_options){ .stacks = only_sampled }, pipeline_drop_samples,
			 NULL));
	TRY(analysis_open_output(analysis, &out));
	build_ids_write(analysis->pipeline, only_sampled, out);
	return analysis_close_output(analysis, out);
}

int command_buildid_list(char **argv)
{
	bool only_sampled = false;
	SCOPED(analysis_deinit) struct analysis analysis;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &analysis },
		{ "Output", buildid_flag_table, &only_sampled },
		{ 0 },
	};

	analysis_init(&analysis);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&analysis, only_sampled)) : status;
}
