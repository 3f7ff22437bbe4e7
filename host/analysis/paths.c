#include "host/analysis/paths.h"

static struct loop_sums *loop_at(struct paths *paths, uint32_t line, size_t from_innermost)
{
	return (struct loop_sums *)intern_value(
		&paths->loops, intern_add(&paths->loops, (uint64_t[]){ line, from_innermost }));
}

static void add_loops(struct paths *paths, const struct stacks *stacks, uint32_t line,
		      const struct bucket *bucket)
{
	size_t depth = 1;

	for (uint32_t stack = bucket->sample.callers; stack != NO_STACK;
	     stack = stacks_caller(stacks, stack), depth++) {
		struct location location = locations_at(stacks->locations, stacks_location(stacks, stack));
		if (!location_is_loop(&location))
			continue;
		struct loop_sums *sums = loop_at(paths, line, depth);
		sums->iterations += bucket->counts.samples * location_loop_iterations(&location);
		sums->cycles += bucket->counts.samples * location_loop_cycles(&location);
	}
}

static void fold(struct paths *paths, const struct pipeline *pipeline, const struct bucket *const *buckets,
		 size_t count)
{
	const struct attributed *samples[MOST_INTERN_PATHS] = { 0 };
	uint64_t keys[MOST_INTERN_PATHS][3] = { 0 };
	uint32_t ids[MOST_INTERN_PATHS] = { 0 };

	for (size_t i = 0; i < count; i++) {
		samples[i] = &buckets[i]->sample;
		ids[i] = NO_NODE;
		locations_prefetch(&pipeline->locations, samples[i]->location);
	}
	named_stacks_add_batch(&paths->stacks, samples, count, ids);
	for (size_t i = 0; i < count; i++) {
		const char *machine, *process;
		sample_owner(pipeline, samples[i], &machine, &process);
		memcpy(keys[i], (uint64_t[]){ (uintptr_t)machine, (uintptr_t)process, ids[i] },
		       sizeof(keys[i]));
	}
	intern_add_batch(&paths->lines, (const uint64_t *)keys, count, ids);
	for (size_t i = 0; i < count; i++) {
		counts_add((struct counts *)intern_value(&paths->lines, ids[i]), buckets[i]->counts);
		intern_value(&paths->lines, ids[i])[2] += paths->inputs ? 0 : buckets[i]->counts.samples;
		if (pipeline->stacks.branch_history)
			add_loops(paths, &pipeline->stacks, ids[i], buckets[i]);
	}
}

void paths_init(struct paths *paths, bool frames_have_lines)
{
	named_stacks_init(&paths->stacks, frames_have_lines ? BY_LINE : BY_NAME);
	intern_init(&paths->lines, 3, 3);
	intern_init(&paths->loops, 2, 2);
	paths->names = g_ptr_array_new();
	paths->inputs = 0;
}

void paths_add(struct paths *paths, const struct report_input *input, const char *event)
{
	const struct bucket *batch[MOST_INTERN_PATHS];
	size_t count = 0;

	named_stacks_begin(&paths->stacks, input->pipeline);
	FOR_EACH_BUCKET (bucket, input) {
		batch[count] = bucket;
		count += bucket_is_of(input, bucket, event);
		if (count == MOST_INTERN_PATHS) {
			fold(paths, input->pipeline, batch, count);
			count = 0;
		}
	}
	fold(paths, input->pipeline, batch, count);
	paths->inputs++;
}

void paths_deinit(struct paths *paths)
{
	named_stacks_deinit(&paths->stacks);
	intern_deinit(&paths->lines);
	intern_deinit(&paths->loops);
	g_ptr_array_unref(paths->names);
}

struct path paths_at(const struct paths *paths, uint32_t index)
{
	const struct named_stacks *stacks = &paths->stacks;
	const uint64_t *row = intern_row(&paths->lines, index);
	int depth = 0;

	for (uint32_t node = (uint32_t)row[2]; node != NO_NODE; node = named_stacks_caller(stacks, node))
		depth++;
	g_ptr_array_set_size(paths->names, depth);
	for (uint32_t node = (uint32_t)row[2]; node != NO_NODE; node = named_stacks_caller(stacks, node))
		paths->names->pdata[--depth] =
			(void *)named_stacks_frame(stacks, named_stacks_frame_id(stacks, node)).name;
	return (struct path){
		intern_pointer(row[0]), intern_pointer(row[1]), (const char *const *)paths->names->pdata,
		paths->names->len,	{ row[3], row[4] },	row[5]
	};
}

struct loop_sums paths_loop(struct paths *paths, uint32_t index, size_t from_innermost)
{
	return paths->loops.count ? *loop_at(paths, index, from_innermost) : (struct loop_sums){ 0 };
}
