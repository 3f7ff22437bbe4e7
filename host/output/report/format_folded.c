#include "host/analysis/paths.h"
#include "host/output/diff/diff_formats.h"

#include <inttypes.h>

/* A semicolon inside a name would split it into two frames. */
static void append_name(GString *line, const char *name, char after)
{
	size_t start = line->len;

	g_string_append(line, name);
	for (char *at = line->str + start; (at = strchr(at, ';'));)
		*at = ':';
	g_string_append_c(line, after);
}

static void write_lines(const struct report *report, bool is_diff, FILE *out)
{
	g_autoptr(GString) line = g_string_new(NULL);
	SCOPED(paths_deinit) struct paths paths;

	paths_init(&paths, report->frames_have_lines);
	READ_EACH_INPUT (input, report->inputs)
		paths_add(&paths, input, ALL_EVENTS);
	for (uint32_t index = 0; index < paths_count(&paths); index++) {
		struct path path = paths_at(&paths, index);
		g_string_truncate(line, 0);
		append_name(line, path.machine, ';');
		append_name(line, path.process, ';');
		for (size_t i = 0; i < path.depth; i++)
			append_name(line, path.frames[i], i + 1 < path.depth ? ';' : ' ');
		if (is_diff)
			g_string_append_printf(line, "%" PRIu64 " ", path.first_samples);
		fprintf(out, "%s%" PRIu64 "\n", line->str,
			path.counts.samples - (is_diff ? path.first_samples : 0));
	}
}

void format_folded(const struct report *report, FILE *out)
{
	write_lines(report, false, out);
}

void diff_folded(const struct report *report, FILE *out)
{
	write_lines(report, true, out);
}
