#include "host/cli/reports.h"

#include "host/base/io.h"
#include "host/base/suggest.h"
#include "host/output/report/perf_header.h"

#include <errno.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

struct error *format_choose(const char *name, const struct format *formats, const struct format **ret)
{
	g_autoptr(GPtrArray) known = g_ptr_array_new();

	for (*ret = formats; (*ret)->name; ++*ret) {
		if (g_str_equal(name, (*ret)->name))
			return NULL;
		g_ptr_array_add(known, (void *)(*ret)->name);
	}
	return error_unknown_name("format", name, known);
}

struct error *format_check_output(const struct format *format, const struct destination *destination)
{
	return format->needs_file && destination_is_terminal(destination)
		       ? error_new("--format %s is not for a terminal: give -o FILE", format->name)
		       : NULL;
}

/* Many recordings are read while their report is made, and one of them may fail. So that is held back until
 * then. */
static struct error *write_held_back(struct profiles *profiles, const struct format *format,
				     const struct report *report, struct destination *destination, FILE **ret)
{
	g_autoptr(FILE) held = NULL;
	char buffer[1 << 16];
	int fd;

	TRY(io_spool_create(&fd));
	held = fdopen(fd, "w+");
	format->write(report, held);
	TRY(profiles_finish(profiles));
	if (fflush(held) || ferror(held))
		return error_from_errno(errno, "cannot write a temporary file");
	rewind(held);
	TRY(destination_open(destination, ret));
	for (size_t size; (size = fread(buffer, 1, sizeof(buffer), held));)
		fwrite(buffer, 1, size, *ret);
	return NULL;
}

struct error *reports_write(struct profiles *profiles, const struct format *format, struct report *report,
			    struct destination *destination)
{
	const struct analysis *analysis = profiles->analysis;
	FILE *out;

	report->inputs = profiles_inputs(profiles);
	report->filter = analysis->filter;
	report->columns = destination_columns(destination);
	report->colour = destination_is_terminal(destination) && colour_is_wanted();
	report->all_unresolved = analysis->options->sources.verbose;
	if (report->inputs.load) {
		TRY(write_held_back(profiles, format, report, destination, &out));
	} else {
		TRY(profiles_finish(profiles));
		TRY(destination_open(destination, &out));
		format->write(report, out);
	}
	TRY(destination_close(destination, out));
	if (!format->explains_unresolved) {
		g_autoptr(GArray) unresolved = report_inputs_unresolved(report->inputs);
		g_autoptr(GPtrArray) caveats = report_inputs_caveats(report->inputs, false);
		analysis_warn_of_gaps(analysis, report_inputs_lost(report->inputs), caveats, unresolved);
	}
	return NULL;
}

struct error *reports_write_headers(struct analysis_flags *flags)
{
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	FILE *out;

	TRY(analysis_flags_open(flags, &(struct pipeline_options){ 0 }, &analysis));
	TRY(destination_open(&flags->destination, &out));
	for (size_t i = 0; i < analysis.count; i++) {
		TRY(analysis_open_input(&analysis, &analysis.inputs[i]));
		if (analysis.inputs[i].pipeline)
			perf_header_write(analysis.inputs[i].pipeline->recording, out);
		analysis_close_input(&analysis, &analysis.inputs[i]);
	}
	return destination_close(&flags->destination, out);
}
