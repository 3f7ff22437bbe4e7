#include "host/cli/analysis.h"

#include "guest/testprog/recognise.h"
#include "host/analysis/caveats.h"
#include "host/analysis/overview.h"
#include "host/base/io.h"
#include "host/base/text.h"
#include "host/cli/flags/output_flags.h"
#include "host/cli/messages.h"
#include "host/cli/terminal.h"
#include "host/output/report/perf_header.h"
#include "host/perfdata/reading/directory.h"
#include "host/system/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
	MOST_UNRESOLVED_WARNINGS = 20
};

#define AT(field) offsetof(struct analysis, field)

static struct input *input_at(const struct analysis *analysis, size_t index)
{
	return &g_array_index(analysis->inputs, struct input, index);
}

struct error *analysis_add_input(struct analysis *analysis, const char *path)
{
	struct input input = { 0 };

	if (analysis->inputs->len && !analysis->takes_many)
		return error_new("only report and diff read more than one recording");
	TRY(flag_set_text(NULL, path, &input.path));
	g_array_append_val(analysis->inputs, input);
	return NULL;
}

static struct error *add_input(const struct flag *flag, const char *value, void *analysis)
{
	return analysis_add_input(analysis, value);
}

const struct flag analysis_file_flags[] = {
	{ 'i', "input", "FILE", add_input, 0, "the recording (" DEFAULT_RECORDING "); - is stdin" },
	{ 'o', "output", "FILE", flag_set_text, AT(output), "write there instead of stdout" },
	{ 0, "no-pager", NULL, flag_set_true, AT(no_pager), "write straight to a terminal" },
	{ 'q', "quiet", NULL, flag_set_true, AT(quiet), "no warnings about unnamed samples" },
	{ 'f', "force", NULL, flag_ignore },
	{ 0 },
};

/* A C++ name can hold commas, so the whole text counts as a value too. */
struct error *flag_add_filter(const struct flag *flag, const char *value, void *filter)
{
	const struct key *key = key_find(flag->detail);
	g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int32_t));
	g_auto(GStrv) values = g_strsplit(value, ",", -1);

	filter_remember_flag(filter, flag->name, value);
	if (key->numeric)
		TRY(number_list_parse(value, numbers));
	for (size_t i = 0; i < numbers->len; i++) {
		g_autofree char *text = g_strdup_printf("%d", g_array_index(numbers, int32_t, i));
		filter_allow(filter, key, text);
	}
	for (char **one = values; *one; one++)
		filter_allow(filter, key, g_strstrip(*one));
	filter_allow(filter, key, value);
	return NULL;
}

static struct error *set_time(const struct flag *flag, const char *value, void *field)
{
	return time_range_parse(value, field);
}

const struct flag sample_filter_flags[] = {
	{ 0, "host", NULL, flag_set_true, AT(sides.host), "only the host's code" },
	{ 0, "guest", NULL, flag_set_true, AT(sides.guest), "only guests' code" },
	{ 0, "no-host", NULL, flag_set_true, AT(sides.no_host) },
	{ 0, "no-guest", NULL, flag_set_true, AT(sides.no_guest) },
	{ 0, "event", "LIST", flag_add_filter, AT(filter), "only these events", "event" },
	{ 0, "cgroup", "LIST", flag_add_filter, AT(filter), "only these cgroups", "cgroup" },
	{ 0, "variables", "LIST", flag_add_filter, AT(filter), "only accesses to these variables",
	  "data-symbol" },
	{ 0 },
};

const struct flag analysis_filter_flags[] = {
	{ 0, "machine", "LIST", flag_add_filter, AT(filter), "only code of these: host, NAME or guest/PID",
	  "machine" },
	{ 0, "vm", "LIST", flag_add_filter, AT(filter), "only time spent for these VMs, on both sides",
	  "vm" },
	{ 'p', "pid", "LIST", flag_add_filter, AT(filter), "only these host processes", "pid" },
	{ 0, "tid", "LIST", flag_add_filter, AT(filter), "only these host threads", "tid" },
	{ 'c', "comms", "LIST", flag_add_filter, AT(filter), "only threads with these names", "comm" },
	{ 0, "comm", "LIST", flag_add_filter, AT(filter), NULL, "comm" },
	{ 0, "guest-pid", "LIST", flag_add_filter, AT(filter), "only these processes inside guests",
	  "guest-pid" },
	{ 0, "guest-comm", "LIST", flag_add_filter, AT(filter), "only guests' threads with these names",
	  "guest-comm" },
	{ 'd', "dsos", "LIST", flag_add_filter, AT(filter), "only these files or [modules]", "dso" },
	{ 0, "dso", "LIST", flag_add_filter, AT(filter), NULL, "dso" },
	{ 'S', "symbols", "LIST", flag_add_filter, AT(filter), "only these functions", "symbol" },
	{ 0, "symbol", "LIST", flag_add_filter, AT(filter), NULL, "symbol" },
	{ 'C', "cpu", "LIST", flag_add_filter, AT(filter), "only these host CPUs", "cpu" },
	{ 0, "vcpu", "LIST", flag_add_filter, AT(filter), "only these vCPUs", "vcpu" },

	{ 0, "time", "START,STOP", set_time, AT(time), "seconds as script prints them, +SECONDS or N%" },
	{ 0 },
};

void analysis_init(struct analysis *analysis)
{
	*analysis =
		(struct analysis){ g_array_new(FALSE, FALSE, sizeof(struct input)),
				   .strings = g_string_chunk_new(1 << 16), .symtabs = symtab_pool_create() };
	filter_init(&analysis->filter);
}

void analysis_deinit(struct analysis *analysis)
{
	for (size_t i = 0; i < analysis->inputs->len; i++) {
		pipeline_release(&input_at(analysis, i)->pipeline);
		reader_release(&input_at(analysis, i)->reader);
	}
	g_array_unref(analysis->inputs);
	output_file_deinit(&analysis->output_file);
	g_string_chunk_free(analysis->strings);
	g_hash_table_unref(analysis->symtabs);
	filter_deinit(&analysis->filter);

	g_clear_pointer(&analysis->parent, g_regex_unref);
	opened_sources_deinit(&analysis->opened);
	symbol_flags_deinit(&analysis->symbols);
}

void analysis_use(struct analysis *analysis, size_t index)
{
	analysis->input = input_at(analysis, index)->path;
	analysis->pipeline = input_at(analysis, index)->pipeline;
}

struct error *analysis_choose_input(struct analysis *analysis)
{
	if (sides_hide_host(analysis->sides) && sides_hide_guests(analysis->sides))
		return error_new("these flags leave out both the host and the guests");
	if (!analysis->inputs->len) {
		const char *path;
		TRY(default_input_find(analysis->sides, &path));
		if (!g_str_equal(path, DEFAULT_RECORDING))
			message_print("there is no " DEFAULT_RECORDING " here, so reading %s", path);
		TRY(analysis_add_input(analysis, path));
	}
	analysis_use(analysis, 0);
	return NULL;
}

static struct error *open_recording(struct input *input)
{
	struct error *err = reader_create(input->path, &warnings_to_stderr, &input->reader);

	if (err && error_code(err) == EACCES) {
		error_destroy(err);
		return error_new("%s: permission denied. A recording is readable only by who made it: use "
				 "sudo, or chown it",
				 input->path);
	}
	return err;
}

/* perf record --kcore saves the host's kernel symbols in the recording's directory. */
static void take_saved_kallsyms(struct analysis *analysis)
{
	struct kernel_paths *paths = &analysis->symbols.host;

	if (analysis->inputs->len > 1 || paths->kallsyms || paths->vmlinux)
		return;
	g_autofree char *kallsyms = directory_kernel_file(analysis->input, "kallsyms"),
			*modules = directory_kernel_file(analysis->input, "modules");
	if (kallsyms)
		paths->kallsyms = g_string_chunk_insert(analysis->strings, kallsyms);
	if (kallsyms && modules)
		paths->modules = g_string_chunk_insert(analysis->strings, modules);
}

struct error *analysis_open(struct analysis *analysis, const struct pipeline_options *options)
{
	struct pipeline_options sharing = *options;

	sharing.machines.strings = analysis->strings;
	sharing.machines.symtabs = analysis->symtabs;
	TRY(analysis_choose_input(analysis));
	take_saved_kallsyms(analysis);
	TRY(opened_sources_init(&analysis->opened, &analysis->symbols, &messages_to_stderr));
	if (analysis->inputs->len > 1)
		io_allow_many_files();
	for (size_t i = 0; i < analysis->inputs->len; i++) {
		struct input *input = input_at(analysis, i);
		TRY(open_recording(input));
		input->pipeline = pipeline_create(input->reader, &analysis->opened.sources, &sharing);
		input->pipeline->parent = analysis->parent;
	}
	analysis_use(analysis, 0);
	return NULL;
}

struct error *analysis_run(struct analysis *analysis, struct pipeline_options options, sample_sink *sink,
			   void *context)
{
	const struct symbol_sources *sources = &analysis->opened.sources;

	if (!analysis->pipeline)
		TRY(analysis_open(analysis, &options));
	analysis->filter.hide_guests = sides_hide_guests(analysis->sides);
	analysis->filter.hide_host = sides_hide_host(analysis->sides);

	uint64_t first_ns = analysis->pipeline->recording->first_sample_ns,
		 last_ns = analysis->pipeline->recording->last_sample_ns;
	options.start_ns = time_bound_resolve(analysis->time.start, first_ns, last_ns, 0);
	options.end_ns = time_bound_resolve(analysis->time.stop, first_ns, last_ns, UINT64_MAX);
	if (options.start_ns > last_ns || options.end_ns < first_ns)
		warnings_add(&warnings_to_stderr,
			     "--time lies outside the recording, which runs from %.6f to %.6f; "
			     "+SECONDS counts from its start",
			     (double)first_ns / 1e9, (double)last_ns / 1e9);
	struct progress_line line = { "reading", analysis->input, g_get_monotonic_time() };
	options.progress = progress_on_terminal(&line);
	TRY(pipeline_run(analysis->pipeline, &options, &warnings_to_stderr, sink, context));
	testprog_recognise(&analysis->pipeline->locations, sources, analysis->symbols.guest_code);
	pipeline_name(analysis->pipeline);
	return NULL;
}

char *analysis_title(const struct analysis *analysis)
{
	return text_printable(g_str_equal(analysis->input, "-") ? "standard input" : analysis->input);
}

static bool writes_to_stdout(const struct analysis *analysis)
{
	return !analysis->output || g_str_equal(analysis->output, "-");
}

bool analysis_writes_to_terminal(const struct analysis *analysis)
{
	return writes_to_stdout(analysis) && isatty(STDOUT_FILENO);
}

size_t analysis_columns(const struct analysis *analysis, FILE *out)
{
	return output_columns(analysis->has_pager ? stdout : out);
}

static bool is_the_file(const char *path, const struct stat *file)
{
	struct stat status;

	return !(g_str_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) &&
	       status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static bool recording_has_file(const char *recording, const struct stat *file)
{
	g_autofree char *header = directory_header_path(recording),
			*directory = directory_of_recording(recording);
	g_autoptr(GPtrArray) inputs = NULL;
	bool found = is_the_file(header, file);

	if (directory)
		error_destroy(directory_list_parts(directory, &inputs));
	for (size_t i = 0; inputs && i < inputs->len; i++) {
		g_autofree char *input = g_build_filename(directory, inputs->pdata[i], NULL);
		found |= is_the_file(input, file);
	}
	return found;
}

static bool is_an_input(const struct analysis *analysis, const char *path)
{
	struct stat out;

	for (size_t i = 0; i < analysis->inputs->len && !stat(path, &out); i++) {
		if (recording_has_file(input_at(analysis, i)->path, &out))
			return true;
	}
	return false;
}

struct error *analysis_open_output(struct analysis *analysis, FILE **ret)
{
	FILE *pager = analysis_writes_to_terminal(analysis) && !analysis->no_pager ? pager_open() : NULL;

	analysis->has_pager = pager;
	*ret = pager ? pager : stdout;
	if (writes_to_stdout(analysis))
		return NULL;
	if (is_an_input(analysis, analysis->output))
		return error_new("%s is the recording itself, and -o would overwrite it", analysis->output);
	return output_file_open(&analysis->output_file, analysis->output, ret);
}

struct error *analysis_close_output(struct analysis *analysis, FILE *out)
{
	if (analysis->has_pager)
		return pager_close(out);
	if (!writes_to_stdout(analysis))
		return output_file_commit(&analysis->output_file);
	return fflush(out) || ferror(out) ? error_from_errno(errno, "cannot write the output") : NULL;
}

struct error *analysis_write_headers(struct analysis *analysis)
{
	FILE *out;

	TRY(analysis_open(analysis, &(struct pipeline_options){ 0 }));
	TRY(analysis_open_output(analysis, &out));
	for (size_t i = 0; i < analysis->inputs->len; i++)
		perf_header_write(input_at(analysis, i)->pipeline->recording, out);
	return analysis_close_output(analysis, out);
}

void analysis_warn_of_unresolved(const struct analysis *analysis, const GArray *unresolved)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < analysis->inputs->len; i++)
		lost += input_at(analysis, i)->pipeline->recording->lost;
	if (lost)
		warnings_add(&warnings_to_stderr, "%" PRIu64 " samples were lost while recording", lost);
	for (size_t i = 0; i < analysis->inputs->len; i++)
		caveats_warn(input_at(analysis, i)->pipeline, &analysis->filter,
			     analysis->inputs->len > 1 ? input_at(analysis, i)->path : NULL,
			     &warnings_to_stderr);
	if (analysis->quiet)
		return;
	size_t shown =
		analysis->symbols.verbose ? unresolved->len : MIN(unresolved->len, MOST_UNRESOLVED_WARNINGS);

	for (size_t i = 0; i < shown; i++) {
		const struct unresolved_count *unresolved_reason =
			&g_array_index(unresolved, struct unresolved_count, i);
		warnings_add(&warnings_to_stderr, "%" PRIu64 " unnamed sample%s: %s",
			     unresolved_reason->samples, text_plural(unresolved_reason->samples),
			     unresolved_reason->reason);
	}
	if (shown < unresolved->len)
		warnings_add(&warnings_to_stderr, "-v lists %zu more reasons for unnamed samples",
			     unresolved->len - shown);
}
