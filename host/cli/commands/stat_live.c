#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/flags/output_flags.h"
#include "host/cli/flags/stat_flags.h"
#include "host/cli/messages.h"
#include "host/session/live.h"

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

static struct error *print_interval(struct live *live, const struct stat_flags *flags,
				    const struct filter *filter)
{
	struct stat_report report = stat_flags_report(flags);

	exit_profile_select(&live->exits, live->pipeline, filter);
	report.title = live->title;
	report.pipeline = live->pipeline;
	report.profile = &live->exits;
	report.filter = filter;
	report.elapsed_ns = live->elapsed_ns;
	report.lost = live->lost;
	report.columns = output_columns(stdout);
	fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : live->frames_made > 1 ? "\n" : "", stdout);
	stat_text(&report, stdout);
	return fflush(stdout) ? error_from_errno(errno, "cannot write the output") : NULL;
}

static struct error *run(struct live *live, const struct stat_flags *flags, const struct filter *filter)
{
	live->device = flags->device;
	live->slow_ns = flags->slow_ns;
	live->record.options.sampling.no_default_event = true;
	TRY(live_start(live));
	while (!live->has_ended) {
		bool is_new;
		TRY(live_wait(live, -1, &is_new));
		if (is_new)
			TRY(print_interval(live, flags, filter));
	}
	return NULL;
}

int command_stat_live(char **argv)
{
	struct stat_flags flags = { .percent_limit = -1 };
	SCOPED(live_deinit) struct live live;
	SCOPED(filter_deinit) struct filter filter;
	const struct flag_group groups[] = {
		{ "Target", record_process_flags, &live.record },
		{ "Guests", guest_flag_table, &live.record.guests },
		{ "Output", live_flag_table, &live },
		{ NULL, stat_flag_table, &flags },
		{ "Filters", exit_filter_flags, &filter },
		{ NULL, vcpu_flags, &filter },
		{ "Symbols", symbol_flag_table, &live.record.symbols },
		{ 0 },
	};

	live_init(&live, argv);
	filter_init(&filter);
	int status = flags_parse(argv + 2, &usage, groups, NULL);
	if (status != FLAGS_PARSED)
		return status;
	struct error *err = record_flags_settle(&live.record);
	return err ? flags_misuse(usage.command, err) : message_failure(run(&live, &flags, &filter));
}
