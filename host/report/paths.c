#include "host/report/paths.h"

#include <inttypes.h>

#define NO_NODE UINT32_MAX

struct folding {
	struct paths *paths;
	const struct pipeline *pipeline;
	bool with_lines;
	uint32_t *node_of_stack; /* Plus one. */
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

static const char *frame_with_line(const struct pipeline *pipeline, uint32_t site)
{
	const char *name = frame_name(pipeline, site), *line = names_source_line(pipeline->names, site);
	const struct frame *frame = names_frame(pipeline->names, site);

	if (frame->is_mark)
		return name;
	return *line == '?' ? names_format(pipeline->names, "%s+0x%" PRIx64, name, frame->offset)
			    : names_format(pipeline->names, "%s %s", name, line);
}

static uint32_t extend(struct folding *folding, uint32_t node, uint32_t site)
{
	return intern_add(&folding->paths->nodes,
			  (uint64_t[]){ node, (uintptr_t)(folding->with_lines ? frame_with_line : frame_name)(
						      folding->pipeline, site) });
}

static uint32_t node_of(struct folding *folding, uint32_t stack)
{
	const struct stacks *stacks = &folding->pipeline->stacks;

	g_array_set_size(folding->pending, 0);
	for (; stack != NO_STACK && !folding->node_of_stack[stack]; stack = stacks_caller(stacks, stack))
		g_array_append_val(folding->pending, stack);
	uint32_t node = stack == NO_STACK ? NO_NODE : folding->node_of_stack[stack] - 1;
	for (size_t i = folding->pending->len; i--;) {
		stack = g_array_index(folding->pending, uint32_t, i);
		node = extend(folding, node, stacks_site(stacks, stack));
		folding->node_of_stack[stack] = node + 1;
	}
	return node;
}

static struct loop_sums *loop_at(struct paths *paths, uint32_t line, size_t from_innermost)
{
	return (struct loop_sums *)intern_value(
		&paths->loops, intern_add(&paths->loops, (uint64_t[]){ line, from_innermost }));
}

static void add_loops(struct folding *folding, uint32_t line, const struct bucket *bucket)
{
	const struct stacks *stacks = &folding->pipeline->stacks;
	size_t depth = 1;

	for (uint32_t stack = bucket->sample.callers; stack != NO_STACK;
	     stack = stacks_caller(stacks, stack), depth++) {
		struct site site = sites_at(stacks->sites, stacks_site(stacks, stack));
		if (!site_is_loop(&site))
			continue;
		struct loop_sums *sums = loop_at(folding->paths, line, depth);
		sums->iterations += bucket->counts.samples * site_loop_iterations(&site);
		sums->cycles += bucket->counts.samples * site_loop_cycles(&site);
	}
}

static void fold(struct folding *folding, const struct bucket *bucket)
{
	const struct pipeline *pipeline = folding->pipeline;
	const char *guest_comm = pipeline_guest_comm(pipeline, &bucket->sample);
	const struct machine *machine = guest_comm && pipeline_vm(pipeline, &bucket->sample)
						? pipeline_vm(pipeline, &bucket->sample)
						: pipeline->machines->host;
	const char *process = guest_comm ? guest_comm : pipeline_thread(pipeline, &bucket->sample)->comm;
	uint32_t node = extend(folding, node_of(folding, bucket->sample.callers), bucket->sample.site);
	uint64_t line[] = { (uintptr_t)machine->label, (uintptr_t)process, node };
	uint32_t id = intern_add(&folding->paths->lines, line);
	uint64_t *counts = intern_value(&folding->paths->lines, id);

	counts[0] += bucket->counts.samples;
	counts[1] += bucket->counts.period;
	if (pipeline->stacks.branch_history)
		add_loops(folding, id, bucket);
}

void paths_init(struct paths *paths, const struct report *report, uint32_t event)
{
	const struct pipeline *pipeline = report->pipeline;
	const struct profile *profile = report->profile;
	g_autofree uint32_t *node_of_stack = g_new0(uint32_t, pipeline->stacks.nodes.count);
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct folding folding = { paths, pipeline, report->frames_have_lines, node_of_stack, pending };

	intern_init(&paths->nodes, 2, 0);
	intern_init(&paths->lines, 3, 2);
	intern_init(&paths->loops, 2, 2);
	paths->names = g_ptr_array_new();
	for (size_t i = 0; i < profile->buckets->len; i++) {
		if (event == ALL_EVENTS || profile_bucket(profile, i)->sample.event == event)
			fold(&folding, profile_bucket(profile, i));
	}
}

void paths_deinit(struct paths *paths)
{
	intern_deinit(&paths->nodes);
	intern_deinit(&paths->lines);
	intern_deinit(&paths->loops);
	g_ptr_array_unref(paths->names);
}

struct path paths_at(const struct paths *paths, uint32_t index)
{
	const uint64_t *row = intern_row(&paths->lines, index);
	int depth = 0;

	for (uint32_t node = (uint32_t)row[2]; node != NO_NODE;
	     node = (uint32_t)*intern_row(&paths->nodes, node))
		depth++;
	g_ptr_array_set_size(paths->names, depth);
	for (uint32_t node = (uint32_t)row[2]; node != NO_NODE;
	     node = (uint32_t)*intern_row(&paths->nodes, node))
		paths->names->pdata[--depth] = intern_pointer(intern_row(&paths->nodes, node)[1]);
	return (struct path){ intern_pointer(row[0]),
			      intern_pointer(row[1]),
			      (const char *const *)paths->names->pdata,
			      paths->names->len,
			      { row[3], row[4] } };
}

struct loop_sums paths_loop(struct paths *paths, uint32_t index, size_t from_innermost)
{
	return paths->loops.count ? *loop_at(paths, index, from_innermost) : (struct loop_sums){ 0 };
}
