#include "host/cli/commands.h"
#include "host/cli/dispatch.h"

static const struct command commands[] = {
	{ "record", "record guests' exits into a file", command_stat_record,
	  WRITES_RECORDING | IGNORES_SIDES },
	{ "report", "show the exits, their causes, and where each vCPU's time went", command_stat_report,
	  IGNORES_SIDES },
	{ "live", "show the exits and each vCPU's time anew each second", command_stat_live, IGNORES_SIDES },
	{ 0 },
};

int command_stat(char **argv)
{
	static const struct command_set set = {
		.parent = "stat",
		.synopsis = "kvmprof stat record|report|live [FLAGS]",
		.description = "Shows why guests exit to the host, and what that costs them.",
		.commands = commands,
	};

	return command_set_run(&set, argv);
}
