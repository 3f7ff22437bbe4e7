#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
#include "host/cli/flags/live_flags.h"
#include "host/cli/flags/output_flags.h"
#include "host/cli/flags/stat_flags.h"
#include "host/cli/messages.h"

#include <errno.h>

#define CLEAR_SCREEN "\033[H\033[J"

static const struct flag vcpu_flags[] = {
	{ 0, "vcpu", "LIST", flag_add_filter, 0, "only these vCPUs", "vcpu" },
	{ 0 },
};

static const struct usage usage = {
	.command = "stat live",
	.synopsis = "kvmprof stat live [-p PID | --domain NAME] [FLAGS]",
	.description = "Prints the report of the last second's exits, over and over, until Ctrl-C.",
	.print_more = print_exit_keys,
};

static struct error *print_interval(struct live_interval *interval, const struct stat_flags *flags,
				    const struct filter *filter)
{
	struct stat_report report = stat_flags_report(flags);

	exit_profile_select(&interval->exits, interval->pipeline, filter);
	report.title = interval->title;
	report.pipeline = interval->pipeline;
	report.profile = &interval->exits;
	report.filter = filter;
	report.elapsed_ns = interval->elapsed_ns;
	report.lost = interval->lost;
	report.columns = output_columns(stdout);
	fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : interval->number > 1 ? "\n" : "", stdout);
	stat_text(&report, stdout);
	return fflush(stdout) ? error_from_errno(errno, "cannot write the output") : NULL;
}

static struct error *run(struct live_options options, const struct stat_flags *flags,
			 const struct filter *filter)
{
	SCOPED(live_release) struct live *live = NULL;

	options.device = flags->device;
	options.slow_ns = flags->slow_ns;
	TRY(live_create(&options, &live));
	while (!live_has_ended(live)) {
		struct live_interval *interval;
		TRY(live_wait(live, -1, &interval));
		if (interval)
			TRY(print_interval(interval, flags, filter));
	}
	return NULL;
}

int command_stat_live(char **argv)
{
	struct stat_flags flags = { .percent_limit = -1 };
	SCOPED(live_flags_deinit) struct live_flags shared;
	SCOPED(filter_deinit) struct filter filter;
	const struct flag_group groups[] = {
		{ "Target", record_process_flags, &shared.record },
		{ "Guests", guest_flag_table, &shared.record.recording.guests },
		{ "Output", live_flag_table, &shared },
		{ NULL, stat_flag_table, &flags },
		{ "Filters", exit_filter_flags, &filter },
		{ NULL, vcpu_flags, &filter },
		{ "Symbols", symbol_flag_table, &shared.record.symbols },
		{ 0 },
	};

	live_flags_init(&shared, argv);
	shared.record.recording.recorder.sampling.no_default_event = true;
	filter_init(&filter);
	int status = flags_parse(argv + 2, &usage, groups, NULL);
	if (status != FLAGS_PARSED)
		return status;
	/* A count has no time for each access, and no exit to list. */
	uint64_t *counted_ns = &shared.record.recording.recorder.sampling.counted_ns;
	*counted_ns = flags.device ? 0 : flags.slow_ns ? MIN(flags.slow_ns, *counted_ns) : *counted_ns;
	struct error *err = record_flags_settle(&shared.record);
	return err ? flags_misuse(usage.command, err) : message_failure(run(shared.live, &flags, &filter));
}
