#include "host/cli/commands.h"
#include "host/session/periods.h"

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

static int parse_and_run(char **argv, char **own_words, const struct usage *usage)
{
	SCOPED(record_flags_deinit) struct record_flags flags;
	struct period_flags periods = { 0 };
	const struct flag_group groups[] = {
		{ "Target", record_process_flags, &flags },
		{ NULL, record_target_flags, &flags },
		{ "Guests", guest_flag_table, &flags.guests },
		{ "Sampling", record_sampling_flags, &flags },
		{ "Also record", record_detail_flags, &flags },
		{ "Output", record_output_flags, &flags },
		{ "Without end", period_flag_table, &periods },
		{ "Symbols", symbol_flag_table, &flags.symbols },
		{ 0 },
	};

	record_flags_init(&flags, argv);
	flags.options.sampling.exits = flags.options.sampling.no_default_event = usage == &stat_usage;
	flags.stacks_by_default = usage == &record_usage;
	int status = flags_parse(own_words, usage, groups, &flags.options.target.command);
	if (status != FLAGS_PARSED)
		return status;
	struct error *err = record_flags_settle(&flags);
	if (err || (err = period_flags_settle(&periods, &flags)))
		return flags_misuse(usage->command, err);
	return periods.every_ns ? record_periods(&periods, &flags) : record_run(&flags);
}

int command_record(char **argv)
{
	return parse_and_run(argv, argv + 1, &record_usage);
}

int command_stat_record(char **argv)
{
	return parse_and_run(argv, argv + 2, &stat_usage);
}
