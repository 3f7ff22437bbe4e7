#include "host/cli/reports.h"

#include "host/analysis/overview.h"
#include "host/base/suggest.h"
#include "host/output/report/perf_header.h"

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

struct error *reports_write(const struct profiles *profiles, const struct format *format,
			    struct report *report, struct destination *destination)
{
	const struct analysis *analysis = profiles->analysis;
	FILE *out;

	TRY(destination_open(destination, &out));
	report->inputs = profiles_inputs(profiles);
	report->filter = analysis->filter;
	report->columns = destination_columns(destination, out);
	report->colour = destination_is_terminal(destination) && colour_is_wanted();
	report->all_unresolved = analysis->options->sources.verbose;
	format->write(report, out);
	TRY(destination_close(destination, out));
	if (!format->explains_unresolved) {
		g_autoptr(GArray) unresolved = overview_unresolved(report->inputs);
		analysis_warn_of_unresolved(analysis, unresolved);
	}
	return NULL;
}

struct error *reports_write_headers(struct analysis_flags *flags)
{
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	FILE *out;

	TRY(analysis_flags_open(flags, &(struct pipeline_options){ 0 }, &analysis));
	TRY(destination_open(&flags->destination, &out));
	for (size_t i = 0; i < analysis.count; i++)
		perf_header_write(analysis.inputs[i].pipeline->recording, out);
	return destination_close(&flags->destination, out);
}
