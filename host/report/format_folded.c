#include "host/report/formats.h"

#include <inttypes.h>

#define NO_PATH UINT32_MAX

/* Stacks whose frames have equal names are merged: a path is a node in a tree of names. */
struct folding {
	const struct pipeline *pipeline;
	struct intern paths; /* (caller path, name) */
	uint32_t *path_of_stack; /* Plus one. */
	struct intern lines; /* (machine, process, path), with the count. */
	GArray *pending;
};

/* Unnamed addresses would each be a tower of their own in a flame graph, so they stand for their file. */
static const char *frame_name(const struct pipeline *pipeline, uint32_t site)
{
	const struct frame *frame = names_frame(pipeline->names, site);

	if (frame->symbol)
		return frame->symbol;
	return *frame->dso == '[' ? frame->dso : names_format(pipeline->names, "[%s]", frame->dso);
}

static uint32_t extend(struct folding *folding, uint32_t path, uint32_t site)
{
	return intern_add(&folding->paths,
			  (uint64_t[]){ path, (uintptr_t)frame_name(folding->pipeline, site) });
}

static uint32_t path_of(struct folding *folding, uint32_t stack)
{
	const struct stacks *stacks = &folding->pipeline->stacks;

	g_array_set_size(folding->pending, 0);
	for (; stack != NO_STACK && !folding->path_of_stack[stack]; stack = stacks_caller(stacks, stack))
		g_array_append_val(folding->pending, stack);
	uint32_t path = stack == NO_STACK ? NO_PATH : folding->path_of_stack[stack] - 1;
	for (size_t i = folding->pending->len; i--;) {
		stack = g_array_index(folding->pending, uint32_t, i);
		path = extend(folding, path, stacks_site(stacks, stack));
		folding->path_of_stack[stack] = path + 1;
	}
	return path;
}

static void fold(struct folding *folding, const struct bucket *bucket)
{
	const struct pipeline *pipeline = folding->pipeline;
	const struct machine *machine = names_frame(pipeline->names, bucket->sample.site)->machine;
	const char *process = machine_is_host(machine) ? pipeline_thread(pipeline, &bucket->sample)->comm
						       : pipeline_guest_comm(pipeline, &bucket->sample);
	uint32_t path = extend(folding, path_of(folding, bucket->sample.callers), bucket->sample.site);
	uint64_t line[] = { (uintptr_t)machine->label, (uintptr_t)process, path };

	*intern_value(&folding->lines, intern_add(&folding->lines, line)) += bucket->counts.samples;
}

/* A semicolon inside a name would split it into two frames. */
static void append_name(GString *line, uint64_t name, const char *after)
{
	size_t start = line->len;

	g_string_append(line, (const char *)(uintptr_t)name); /* NOLINT(performance-no-int-to-ptr) */
	for (char *at = line->str + start; (at = strchr(at, ';'));)
		*at = ':';
	g_string_append(line, after);
}

static void write_line(const struct folding *folding, const uint64_t *row, GString *line, FILE *out)
{
	g_string_truncate(line, 0);
	append_name(line, row[0], ";");
	append_name(line, row[1], ";");
	g_array_set_size(folding->pending, 0);
	for (uint32_t path = (uint32_t)row[2]; path != NO_PATH;
	     path = (uint32_t)*intern_row(&folding->paths, path))
		g_array_append_val(folding->pending, path);
	for (size_t i = folding->pending->len; i--;)
		append_name(line,
			    intern_row(&folding->paths, g_array_index(folding->pending, uint32_t, i))[1],
			    i ? ";" : " ");
	fprintf(out, "%s%" PRIu64 "\n", line->str, row[3]);
}

void format_folded(const struct report *report, FILE *out)
{
	g_autofree uint32_t *path_of_stack = g_new0(uint32_t, report->pipeline->stacks.nodes.count);
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GString) line = g_string_new(NULL);
	struct folding folding = { .pipeline = report->pipeline,
				   .path_of_stack = path_of_stack,
				   .pending = pending };

	intern_init(&folding.paths, 2, 0);
	intern_init(&folding.lines, 3, 1);
	for (size_t i = 0; i < report->profile->buckets->len; i++)
		fold(&folding, profile_bucket(report->profile, i));
	for (uint32_t id = 0; id < folding.lines.count; id++)
		write_line(&folding, intern_row(&folding.lines, id), line, out);
	intern_deinit(&folding.paths);
	intern_deinit(&folding.lines);
}
