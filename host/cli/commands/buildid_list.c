#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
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

static struct error *run(struct analysis_flags *shared, bool only_sampled)
{
	struct pipeline_options options = { .stacks = only_sampled };
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	FILE *out;

	TRY(analysis_flags_open(shared, &options, &analysis));
	TRY(analysis_run(&analysis, options, pipeline_drop_samples, NULL));
	TRY(destination_open(&shared->destination, &out));
	build_ids_write(analysis.pipeline, only_sampled, out);
	return destination_close(&shared->destination, out);
}

int command_buildid_list(char **argv)
{
	bool only_sampled = false;
	SCOPED(analysis_flags_deinit) struct analysis_flags shared;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &shared },
		{ "Output", buildid_flag_table, &only_sampled },
		{ 0 },
	};

	analysis_flags_init(&shared);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&shared, only_sampled)) : status;
}
