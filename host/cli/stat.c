#include "host/cli/commands.h"
#include "host/cli/messages.h"

#include <stdbool.h>
#include <stdio.h>

static const struct subcommand {
	const char *name, *help;
	int (*run)(char **argv);
} subcommands[] = {
	{ "record", "record guests' exits into a file", command_stat_record },
	{ "report", "show the exits, their causes, and where each vCPU's time went", command_stat_report },
	{ "live", "show that report anew each second", command_stat_live },
};

int command_stat(char **argv)
{
	bool wants_help = argv[2] && g_strv_contains((const char *[]){ "--help", "-h", NULL }, argv[2]);
	FILE *out = wants_help ? stdout : stderr;

	for (size_t i = 0; argv[2] && i < G_N_ELEMENTS(subcommands); i++) {
		if (g_str_equal(argv[2], subcommands[i].name))
			return subcommands[i].run(argv);
	}
	if (argv[2] && !wants_help)
		message_print("stat is followed by record, report or live, not by \"%s\"", argv[2]);
	fputs("usage: kvmprof stat record|report|live [FLAGS]\n\n", out);
	for (size_t i = 0; i < G_N_ELEMENTS(subcommands); i++)
		fprintf(out, "  %-8s%s\n", subcommands[i].name, subcommands[i].help);
	return wants_help ? 0 : EXIT_USAGE;
}
