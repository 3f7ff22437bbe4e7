#include "guest/vm/inspection.h"
#include "guestmount/appliance_keeper.h"
#include "guestmount/appliance_protocol.h"
#include "guestmount/snapshot.h"
#include "host/base/output_path.h"
#include "host/base/text.h"
#include "host/cli/commands.h"
#include "host/cli/flags/guest_flags.h"
#include "host/cli/messages.h"

#include <stdio.h>

static const struct usage usage = {
	.synopsis = "kvmprof guestmount DIR [FLAGS]",
	.description = "Saves each running guest's kallsyms, modules, version and notes in DIR/PID,\n"
		       "for --guestmount DIR in perf kvm or kvmprof. They hold until it reboots.",
	.operands = OPERANDS_ANYWHERE,
};

static struct error *save_guest(struct inspector *inspector, const struct guest_options *flags, int32_t pid,
				const char *tree)
{
	struct vm_options options = { .libvirt_uri = flags->uri,
				      .no_memory = flags->no_memory,
				      .may_ask_agent = flags->agent,
				      .warnings = &warnings_to_stderr };
	SCOPED(inspection_deinit) struct inspection guest = inspection_make(inspector, options, pid, true);
	g_autofree char *number = g_strdup_printf("%d", pid),
			*directory = g_build_filename(tree, number, NULL);

	if (!guest.source)
		return error_new("%s: %s", guest.label, guest.problem);
	TRY(snapshot_write(guest.files, directory));
	g_autofree char *line = g_strconcat(directory, " ", guest.label, NULL), *shown = text_printable(line);
	puts(shown);
	return NULL;
}

static struct error *run(const struct guest_options *flags, const char *tree)
{
	g_autoptr(GArray) pids = NULL;
	SCOPED(fd_release) int tree_fd = -1;
	SCOPED(inspector_deinit) struct inspector inspector = { 0 };
	size_t saved = 0;

	TRY(guest_options_find_vms(flags, &warnings_to_stderr, &pids));
	if (!pids->len)
		return error_new("no running VM was found%s",
				 geteuid() ? "; other users' VMs need root" : "");
	TRY(output_path_make(tree, &tree_fd));
	for (size_t i = 0; i < pids->len; i++)
		saved += !warnings_take(&warnings_to_stderr,
					save_guest(&inspector, flags, g_array_index(pids, int32_t, i), tree));
	return saved ? NULL : error_new("no guest's symbols were saved");
}

int command_guestmount(char **argv)
{
	g_autoptr(GPtrArray) domains = g_ptr_array_new();
	struct guest_options flags = { domains };
	const struct flag_group groups[] = { { "Guests", guest_flag_table, &flags }, { 0 } };
	char **operands = NULL;

	if (!g_strcmp0(argv[2], APPLIANCE_FLAG))
		return appliance_keeper_run(argv + 3);
	int status = flags_parse(argv + 1, &usage, groups, &operands);
	if (status != FLAGS_PARSED)
		return status;
	if (!operands || operands[1])
		return flags_misuse(argv[1], error_new("give one directory"));
	return message_failure(run(&flags, operands[0]));
}
