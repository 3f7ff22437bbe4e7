#include "guest/worker/worker.h"
#include "guestmount/directory_helper.h"
#include "host/cli/commands.h"
#include "host/cli/dispatch.h"
#include "host/cli/out_of_memory.h"

#include <glib.h>
#include <stdio.h>

static const struct command commands[] = {
	{ "explain", "say why each VM is slow, and what to change", command_explain },
	{ "record", "sample the host and its guests into a file", command_record, WRITES_RECORDING },
	{ "report", "show where the time went", command_report },
	{ "stat", "record, report or watch guests' exits and vCPUs' time", command_stat },
	{ "top", "watch every VM live", command_top },
	{ "serve", "serve metrics and profiles over HTTP, without end", command_serve },
	{ "ps", "list guests' threads, and where they are blocked", command_ps },
	{ "script", "print every sample, in time order", command_script },
	{ "diff", "show what grew and shrank between two recordings", command_diff },
	{ "annotate", "show a function's instructions, with their samples and exits", command_annotate },
	{ "info", "say what a recording holds", command_info, IGNORES_SIDES | IGNORES_SYMBOLS },
	{ "list", "list the running guests, and where their symbols come from", command_list },
	{ "guestmount", "save the running guests' kernel symbols, for perf kvm", command_guestmount },
	{ "buildid-list", "print the build ids of a recording's files and kernels", command_buildid_list,
	  IGNORES_SIDES | IGNORES_SYMBOLS },
	{ "buildid-cache", "keep copies of programs by their build ids", command_buildid_cache },
	{ "doctor", "check what this host and this user can record", command_doctor },
	{ 0 },
};

int main(int argc, char **argv)
{
	static const struct command_set set = {
		.synopsis = "kvmprof COMMAND [FLAGS]",
		.description =
			"Shows where time goes across a KVM host and its guests.\n"
			"kvmprof COMMAND --help lists a command's flags, and kvmprof --version gives\n"
			"the version. As in perf kvm, -i, -o, -v, --host, --guest, --guestmount and the\n"
			"like may also come before the command.",
		.commands = commands,
	};

	if (argc == 3 && g_str_equal(argv[1], WORKER_FLAG))
		worker_main();
	if (argc == 2 && g_str_equal(argv[1], DIRECTORY_HELPER_FLAG))
		directory_helper_run();
	out_of_memory_catch();
	if (argc < 2 || !g_strv_contains((const char *[]){ "version", "--version", NULL }, argv[1]))
		return command_set_run(&set, argv);
	puts("kvmprof " KVMPROF_VERSION);
	return 0;
}
