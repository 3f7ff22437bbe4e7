#include "host/base/io.h"
#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
#include "host/cli/flags/guest_flags.h"
#include "host/cli/messages.h"
#include "host/output/json_values.h"
#include "host/session/thread_snapshot.h"

struct ps_flags {
	struct analysis_flags analysis;
	struct guest_options guests;
	GArray *pids;
	bool stacks, log;
	enum {
		PS_TEXT,
		PS_CSV,
		PS_JSON,
	} format;
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "text", "csv", "json", NULL }, field);
}

#define AT(field) offsetof(struct ps_flags, field)

static const struct flag target_flag_table[] = {
	{ 0, "domain", "NAME", flag_add_text, AT(guests.domains),
	  "only this libvirt domain, by name, UUID or id" },
	{ 0, "connect", "URI", flag_set_text, AT(guests.uri), "the libvirt to ask" },
	{ 'p', "pid", "LIST", flag_add_numbers, AT(pids), "only these hypervisors" },
	{ 0, "guest-pid", "LIST", flag_add_filter, AT(analysis.filter), "only these processes", "guest-pid" },
	{ 0, "guest-comm", "LIST", flag_add_filter, AT(analysis.filter), "only threads with these names",
	  "guest-comm" },
	{ 0, "guest-cgroup", "LIST", flag_add_filter, AT(analysis.filter), "only these cgroups or services",
	  "guest-cgroup" },
	{ 0, "wait", "LIST", flag_add_waits, AT(analysis.filter),
	  "only threads that wait for these, as in disk,lock", "wait" },
	{ 0 },
};

static const struct flag ps_flag_table[] = {
	{ 'g', "stacks", NULL, flag_set_true, AT(stacks), "each blocked thread's kernel and user stack" },
	{ 0, "log", NULL, flag_set_true, AT(log), "the end of the kernel's log, even if it is well" },
	{ 0, "format", "FORMAT", set_format, AT(format), "text, csv or json" },
	{ 'o', "output", "FILE", flag_set_text, AT(analysis.destination.path),
	  "write there instead of stdout" },
	{ 0, "no-pager", NULL, flag_set_true, AT(analysis.destination.no_pager),
	  "write straight to a terminal" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof ps [--domain NAME | -p PID] [--stacks] [FLAGS]",
	.description = "Lists Linux guests' threads and what each waits for, from their memory.\n"
		       "It works on a guest that is hung or has panicked, and then shows its log too.",
};

static struct error *find_vms(const struct ps_flags *flags, GArray **ret)
{
	g_autoptr(GArray) all = NULL;

	TRY(guest_options_find_vms(&flags->guests, &warnings_to_stderr, &all));
	*ret = g_array_new(FALSE, FALSE, sizeof(int32_t));
	for (size_t i = 0; i < all->len; i++) {
		bool is_wanted = !flags->pids->len;
		for (size_t j = 0; j < flags->pids->len; j++)
			is_wanted |= g_array_index(flags->pids, int32_t, j) == g_array_index(all, int32_t, i);
		g_array_append_vals(*ret, &g_array_index(all, int32_t, i), is_wanted);
	}
	return (*ret)->len ? NULL
			   : error_new("no %srunning VM was found%s", flags->pids->len ? "such " : "",
				       geteuid() ? "; other users' VMs need root" : "");
}

static struct error *write_threads(struct ps_flags *flags, const struct thread_snapshot *snapshot)
{
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	struct pipeline_options options = {
		.stacks = true, .whole_samples = true, .details = DETAIL(DETAIL_WAIT), .end_ns = UINT64_MAX
	};
	struct destination *destination = &flags->analysis.destination;
	g_autofree char *path = io_fd_path(snapshot->fd, NULL);
	g_autoptr(GArray) threads = ps_threads_create();
	g_autoptr(GPtrArray) unnamed = g_ptr_array_new();
	bool has_listed = false;
	json_t *guest;
	size_t index;
	FILE *out;

	TRY(analysis_flags_add_input(&flags->analysis, path));
	TRY(analysis_flags_open(&flags->analysis, &options, &analysis));
	TRY(pipeline_analyse(analysis.pipeline, &options, &warnings_to_stderr, ps_add_threads, threads));
	json_auto_t *guests = ps_describe(analysis.pipeline, threads,
					  &(struct ps_request){ snapshot->guests, analysis.filter,
								flags->stacks, flags->log, unnamed });
	json_array_foreach (guests, index, guest) {
		const char *problem = json_string_value(json_object_get(guest, "problem"));
		has_listed |= !problem;
		if (problem && flags->format == PS_CSV)
			warnings_add(&warnings_to_stderr, "%s: %s",
				     json_string_value(json_object_get(guest, "vm")), problem);
	}
	for (size_t i = 0; i < unnamed->len; i++)
		warnings_add(&warnings_to_stderr, "some frames have no name: %s",
			     (const char *)unnamed->pdata[i]);
	TRY(destination_open(destination, &out));
	if (flags->format == PS_JSON)
		json_write_document(json_incref(guests), out);
	else if (flags->format == PS_CSV)
		ps_csv(guests, flags->stacks, out);
	else
		ps_text(guests, destination_columns(destination), out);
	TRY(destination_close(destination, out));
	return has_listed ? NULL : error_new("no guest's threads could be listed");
}

/* Returns the exit status. */
static int run(struct ps_flags *flags)
{
	SCOPED(opened_sources_deinit) struct opened_sources symbols = { 0 };
	SCOPED(thread_snapshot_deinit) struct thread_snapshot snapshot = { -1 };
	struct source_options sources = flags->analysis.options.sources;
	g_autoptr(GArray) pids = NULL;
	struct error *err = find_vms(flags, &pids);

	sources.is_recording = true;
	err = err ? err : opened_sources_init(&symbols, &sources, &messages_to_stderr);
	err = err ? err
		  : thread_snapshot_take(&snapshot, pids, &flags->guests, &symbols.sources, flags->stacks);
	int status = message_failure(err ? err : write_threads(flags, &snapshot));
	if (snapshot.has_stuck_thread)
		_exit(status);
	return status;
}

int command_ps(char **argv)
{
	g_autoptr(GPtrArray) domains = g_ptr_array_new();
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	struct ps_flags flags = { .guests = { domains }, .pids = pids };
	const struct flag_group groups[] = {
		{ "Which threads", target_flag_table, &flags },
		{ "Output", ps_flag_table, &flags },
		{ "Symbols", symbol_flag_table, &flags.analysis.options.sources },
		{ 0 },
	};

	analysis_flags_init(&flags.analysis);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	if (status == FLAGS_PARSED)
		status = domains->len && pids->len
				 ? flags_misuse("ps", error_new("--domain cannot go with -p"))
				 : run(&flags);
	analysis_flags_deinit(&flags.analysis);
	return status;
}
