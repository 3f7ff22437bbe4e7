#include "host/analysis/paths.h"
#include "host/output/diff/diff_formats.h"

#include <inttypes.h>

/* A semicolon inside a name would split it into two frames. */
static void put_name(const char *name, char after, FILE *out)
{
	for (const char *end = NULL; !end || *end; name = end + 1) {
		end = strchrnul(name, ';');
		fwrite_unlocked(name, 1, (size_t)(end - name), out);
		putc_unlocked(*end ? ':' : after, out);
	}
}

static void write_lines(const struct report *report, bool is_diff, FILE *out)
{
	SCOPED(paths_deinit) struct paths paths;

	paths_init(&paths, report->frames_have_lines);
	READ_EACH_INPUT (input, report->inputs)
		paths_add(&paths, input, ALL_EVENTS);
	for (uint32_t index = 0; index < paths_count(&paths); index++) {
		struct path path = paths_at(&paths, index);
		put_name(path.machine, ';', out);
		put_name(path.process, ';', out);
		for (size_t i = 0; i < path.depth; i++)
			put_name(path.frames[i], i + 1 < path.depth ? ';' : ' ', out);
		if (is_diff)
			fprintf(out, "%" PRIu64 " ", path.first_samples);
		fprintf(out, "%" PRIu64 "\n", path.counts.samples - (is_diff ? path.first_samples : 0));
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
