#include "host/cli/commands.h"
#include "host/cli/messages.h"

#include <stdio.h>

static const struct command {
	const char *name, *help;
	int (*run)(char **argv);
} commands[] = {
	{ "record", "sample the host and its guests into a file", command_record },
	{ "report", "show where the time went", command_report },
	{ "stat", "record, report or watch guests' exits and vCPUs' time", command_stat },
	{ "top", "watch every VM live", command_top },
	{ "script", "print every sample, in time order", command_script },
	{ "diff", "show what grew and shrank between two recordings", command_diff },
	{ "annotate", "show a function's instructions, with their samples and exits", command_annotate },

	{ "info", "say what a recording holds", command_info },
	{ "list", "list the running guests, and where their symbols come from", command_list },
	{ "guestmount", "save the running guests' kernel symbols, for perf kvm", command_guestmount },
	{ "buildid-list", "print the build ids of a recording's files and kernels", command_buildid_list },
	{ "buildid-cache", "keep copies of programs by their build ids", command_buildid_cache },
};

static void print_usage(FILE *out)
{
	fputs("usage: kvmprof COMMAND [FLAGS]\n\nShows where time goes across a KVM host and its guests.\n\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-15s%s\n", commands[i].name, commands[i].help);
	fputs("\nStart with:  sudo kvmprof record --duration 10 && sudo kvmprof report\n"
	      "kvmprof COMMAND --help lists a command's flags.\n",
	      out);
}

int main(int argc, char **argv)
{
	char *help_on_command[] = { argv[0], argc == 3 ? argv[2] : NULL, "--help", NULL };

	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (g_str_equal(argv[1], "help") && argc == 3)
		argv = help_on_command;
	if (g_strv_contains((const char *[]){ "help", "--help", "-h", NULL }, argv[1])) {
		print_usage(stdout);
		return 0;
	}
	if (g_strv_contains((const char *[]){ "version", "--version", NULL }, argv[1])) {
		puts("kvmprof " KVMPROF_VERSION);
		return 0;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (g_str_equal(argv[1], commands[i].name))
			return commands[i].run(argv);
	}
	message_print(*argv[1] == '-'
			      ? "flags follow the command, so %s cannot come first (see kvmprof --help)"
			      : "unknown command \"%s\" (see kvmprof --help)",
		      argv[1]);
	return EXIT_USAGE;
}
