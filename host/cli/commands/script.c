#include "host/output/script/script.h"
#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
#include "host/cli/flags/stack_flags.h"
#include "host/cli/messages.h"
#include "host/cli/reports.h"
#include "host/output/grid.h"
#include "host/output/report/perf_header.h"
#include "host/output/script/dump.h"

enum {
	HELP_WIDTH = 80
};

struct script_flags {
	struct script_options shown;
	struct stack_options stacks;
	bool hide_stacks, dump, header, header_only;
};

static struct error *add_fields(const struct flag *flag, const char *value, void *fields)
{
	return script_fields_parse(fields, value);
}

/* The flag's detail names the types. */
static struct error *show_records(const struct flag *flag, const char *value, void *records)
{
	g_auto(GStrv) names = g_strsplit(flag->detail, " ", -1);

	for (uint32_t type = 1; record_type_name(type); type++)
		*(uint64_t *)records |=
			(uint64_t)g_strv_contains((const char *const *)names, record_type_name(type)) << type;
	return NULL;
}

#define AT(field) offsetof(struct script_flags, field)

static const struct flag script_flag_table[] = {
	{ 'F', "fields", "LIST", add_fields, AT(shown.fields),
	  "these fields, or with + and - more and fewer" },
	{ 'G', "hide-call-graph", NULL, flag_set_true, AT(hide_stacks),
	  "one line for each sample, without its stack" },
	{ 0, "ns", NULL, flag_set_true, AT(shown.nanoseconds), "times to the nanosecond" },
	{ 0, "header", NULL, flag_set_true, AT(header), "first the host and events, as comments" },
	{ 0, "header-only", NULL, flag_set_true, AT(header_only), "only those" },
	{ 'D', "dump-raw-trace", NULL, flag_set_true, AT(dump),
	  "every record's bytes instead, in the file's order" },
	{ 0, "show-task-events", NULL, show_records, AT(shown.records), "also forks, names and exits",
	  "COMM FORK EXIT" },
	{ 0, "show-mmap-events", NULL, show_records, AT(shown.records), "also maps", "MMAP MMAP2" },
	{ 0, "show-switch-events", NULL, show_records, AT(shown.records), "also context switches",
	  "SWITCH SWITCH_CPU_WIDE" },
	{ 0, "show-namespace-events", NULL, show_records, AT(shown.records), "also namespaces",
	  "NAMESPACES" },
	{ 0, "show-cgroup-events", NULL, show_records, AT(shown.records), "also new cgroups", "CGROUP" },
	{ 0, "show-lost-events", NULL, show_records, AT(shown.records), "also losses", "LOST LOST_SAMPLES" },
	{ 0, "show-bpf-events", NULL, show_records, AT(shown.records),
	  "also BPF programs and other generated code", "KSYMBOL BPF_EVENT" },
	{ 0, "show-text-poke-events", NULL, show_records, AT(shown.records),
	  "also changes to the kernel's code", "TEXT_POKE" },
	{ 0, "show-aux-events", NULL, show_records, AT(shown.records),
	  "also the records about hardware traces", "AUX ITRACE_START AUX_OUTPUT_HW_ID" },
	{ 0 },
};

static void print_fields(void)
{
	g_autofree char *list = script_fields_list();

	puts("\nFields:");
	paragraph_write("  ", list, HELP_WIDTH, stdout);
}

static const struct usage usage = {
	.synopsis = "kvmprof script [-i FILE] [-F FIELD,...] [FLAGS]",
	.description = "Prints every sample in time order, in the layout of perf script.\n"
		       "A guest's sample starts with [MACHINE].",
	.print_more = print_fields,
};

static struct error *dump(struct analysis_flags *shared)
{
	FILE *out;

	TRY(analysis_flags_settle(shared));
	TRY(destination_open(&shared->destination, &out));
	SCOPED(error_release)
	struct error *err = reader_walk(shared->options.paths->pdata[0], &warnings_to_stderr,
					&(struct record_visitor){ dump_record, out });
	TRY(destination_close(&shared->destination, out));
	return TAKE(err);
}

static struct error *run(struct analysis_flags *shared, struct script_flags *flags)
{
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	struct pipeline_options options = { .stacks = !flags->hide_stacks, .preload = true };
	SCOPED(script_release) struct script *script = NULL;
	struct key_list keys = { 0 };
	FILE *out;

	filter_add_keys(&shared->filter, &keys);
	options.details = key_list_details(&keys);
	TRY(analysis_flags_open(shared, &options, &analysis));
	/* As in perf, stacks that are unwound by DWARF show inlined functions. */
	flags->stacks.shape.inlines |=
		options.stacks && pipeline_has_fields(analysis.pipeline, PERF_SAMPLE_STACK_USER);
	TRY(stack_options_apply(&flags->stacks, &analysis, &analysis.inputs[0], &options));
	TRY(script_create(analysis.pipeline, &flags->shown, &options, &script));
	TRY(analysis_run(&analysis, options, script_add, script));
	TRY(destination_open(&shared->destination, &out));
	if (flags->header)
		perf_header_write(analysis.pipeline->recording, out);
	struct unresolved_counter counter = unresolved_counter_make();
	struct progress_line line = { "printing", analysis.path, g_get_monotonic_time() };
	/* A pipe may lead to a pager, which has the screen. */
	struct progress progress = out != stdout && !shared->destination.has_pager
					   ? progress_on_terminal(&line)
					   : (struct progress){ 0 };
	SCOPED(error_release)
	struct error *err = script_write(script, &shared->filter, &counter, progress, out);
	g_autoptr(GArray) unresolved = unresolved_counter_finish(&counter);
	TRY(destination_close(&shared->destination, out));
	filter_explain_nothing(&shared->filter, &warnings_to_stderr);
	analysis_warn_of_unresolved(&analysis, unresolved);
	return TAKE(err);
}

int command_script(char **argv)
{
	struct script_flags flags = { 0 };
	SCOPED(analysis_flags_deinit) struct analysis_flags shared;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &shared },
		{ "Output", script_flag_table, &flags },
		{ "Stacks", stack_flag_table, &flags.stacks },
		{ "Filters", sample_filter_flags, &shared },
		{ NULL, analysis_filter_flags, &shared },
		{ "Symbols", symbol_flag_table, &shared.options.sources },
		{ 0 },
	};

	analysis_flags_init(&shared);
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	if (status == FLAGS_PARSED)
		status = message_failure(flags.header_only ? reports_write_headers(&shared)
					 : flags.dump	   ? dump(&shared)
							   : run(&shared, &flags));
	stack_flags_deinit(&flags.stacks);
	return status;
}
