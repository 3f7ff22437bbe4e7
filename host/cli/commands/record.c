#include "host/cli/closing_line.h"
#include "host/cli/commands.h"
#include "host/cli/flags/period_flags.h"
#include "host/cli/messages.h"

#include <stdio.h>

static const struct usage record_usage = {
	.command = "record",
	.synopsis = "kvmprof record [FLAGS] [-- COMMAND...]",
	.description = "Samples the host and its guests until Ctrl-C, or until COMMAND ends.\n"
		       "With no target and no command it takes every VM, also those that start later.",
	.operands = OPERANDS_LAST,
};

static const struct usage stat_usage = {
	.command = "stat record",
	.synopsis = "kvmprof stat record [FLAGS] [-- COMMAND...]",
	.description = "Records guests' exits and the scheduling of their vCPUs.\n"
		       "It is kvmprof record --exits with no samples unless -e names an event,\n"
		       "and no stacks unless -g is given.",
	.operands = OPERANDS_LAST,
};

static void announce_period(void *context, const char *path, const struct recorder_result *result)
{
	const struct record_flags *flags = context;

	if (!flags->quiet)
		closing_line_print_period(flags, path, result);
}

/* Returns the exit status. */
static int record_once(const struct record_flags *flags)
{
	struct recording_options options = flags->recording;
	SCOPED(opened_sources_deinit) struct opened_sources symbols;
	int failure = message_failure(opened_sources_init(&symbols, &flags->symbols, &options.sinks));

	if (failure)
		return failure;
	options.symbols = &symbols;
	SCOPED(recorder_result_deinit) struct recorder_result result;
	failure = message_failure(recording_run(&options, &result));
	if (!failure && !flags->quiet && result.verdict)
		fprintf(stderr, "\n%s\n", result.verdict);
	if (!failure && !flags->quiet)
		closing_line_print(flags, &result);
	int status = result.status ? result.status : failure;
	if (result.abandoned_thread)
		_exit(status);
	return status;
}

static int parse_and_run(char **argv, char **own_words, const struct usage *usage)
{
	SCOPED(record_flags_deinit) struct record_flags flags;
	struct period_options periods = { .on_published = announce_period, .context = &flags };
	struct recorder_options *recorder = &flags.recording.recorder;
	const struct flag_group groups[] = {
		{ "Target", record_process_flags, &flags },
		{ NULL, record_target_flags, &flags },
		{ "Guests", guest_flag_table, &flags.recording.guests },
		{ "Sampling", record_sampling_flags, &flags },
		{ "Also record", record_detail_flags, &flags },
		{ "Output", record_output_flags, &flags },
		{ "Without end", period_flag_table, &periods },
		{ "Symbols", symbol_flag_table, &flags.symbols },
		{ 0 },
	};

	record_flags_init(&flags, argv);
	recorder->sampling.exits = recorder->sampling.no_default_event = usage == &stat_usage;
	flags.stacks_by_default = usage == &record_usage;
	int status = flags_parse(own_words, usage, groups, &recorder->target.command);
	if (status != FLAGS_PARSED)
		return status;
	struct error *err = record_flags_settle(&flags);
	if (err || (err = period_flags_settle(&periods, recorder)))
		return flags_misuse(usage->command, err);
	return periods.every_ns ? message_failure(periods_run(&periods, &flags.recording, &flags.symbols))
				: record_once(&flags);
}

int command_record(char **argv)
{
	return parse_and_run(argv, argv + 1, &record_usage);
}

int command_stat_record(char **argv)
{
	return parse_and_run(argv, argv + 2, &stat_usage);
}
