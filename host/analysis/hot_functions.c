#include "host/analysis/hot_functions.h"

#include "host/names/function_code.h"

enum {
	KEY_WORDS = 5
};

static void function_clear(void *function)
{
	g_array_unref(((struct hot_function *)function)->spots);
}

void hot_functions_init(struct hot_functions *functions, const struct pipeline *pipeline)
{
	*functions = (struct hot_functions){ pipeline,
					     .all = g_array_new(FALSE, FALSE, sizeof(struct hot_function)) };
	g_array_set_clear_func(functions->all, function_clear);
	intern_init(&functions->keys, KEY_WORDS, 0);
}

void hot_functions_deinit(struct hot_functions *functions)
{
	intern_deinit(&functions->keys);
	g_array_unref(functions->all);
}

/*
 * Identifies a function's file. Kernels go by build id, since a change of modules makes a new struct kernel
 * with the same functions.
 */
static uint64_t build_of(const struct location *location, const struct frame *frame)
{
	struct build_id id = kernel_build_id(location->kernel);
	uint64_t word;

	memcpy(&word, id.bytes, sizeof(word));
	return frame->is_in_dso ? location->dso : word;
}

static void add_spot(struct hot_functions *functions, uint32_t location_id, struct hot_spot spot)
{
	const struct pipeline *pipeline = functions->pipeline;
	const struct frame *frame = names_frame(pipeline->names, location_id);
	struct location location = locations_at(&pipeline->locations, location_id);

	tally_add(&functions->total, spot.tally);
	if (!frame->symbol || frame->is_mark)
		return;
	uint64_t key[KEY_WORDS] = { frame->machine->id, (uintptr_t)frame->path, build_of(&location, frame),
				    (uintptr_t)frame->symbol,
				    function_start(pipeline->names, &pipeline->locations, location_id) };
	uint32_t index = intern_add(&functions->keys, key);
	if (index == functions->all->len) {
		struct hot_function added = { location_id, frame,
					      .spots = g_array_new(FALSE, FALSE, sizeof(spot)) };
		g_array_append_val(functions->all, added);
	}
	spot.offset = frame->offset;
	tally_add(&hot_functions_at(functions, index)->tally, spot.tally);
	g_array_append_val(hot_functions_at(functions, index)->spots, spot);
}

void hot_functions_add_samples(struct hot_functions *functions, const struct bucket *bucket)
{
	add_spot(functions, bucket->sample.location,
		 (struct hot_spot){ .tally = { bucket->counts.samples, bucket->counts.period } });
}

void hot_functions_add_exits(struct hot_functions *functions, const struct exit_bucket *bucket)
{
	const struct pipeline *pipeline = functions->pipeline;
	const struct reason *reason = causes_at(&pipeline->exits->context.causes, bucket->at.cause).reason;

	if (!reason->is_asynchronous)
		add_spot(functions, bucket->at.location,
			 (struct hot_spot){
				 .reason = reason->name,
				 .detail = key_find("detail")->value(pipeline, &bucket->at),
				 .tally = { .exits = bucket->figures.count,
					    bucket->figures.timed,
					    bucket->figures.total_ns },
			 });
}

static int compare_kinds(const void *left, const void *right)
{
	const struct hot_spot *a = left, *b = right;

	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return a->reason != b->reason ? g_strcmp0(a->reason, b->reason) : g_strcmp0(a->detail, b->detail);
}

static int compare_counts(const void *left, const void *right)
{
	const struct hot_spot *a = left, *b = right;

	if (a->offset != b->offset || !a->reason || !b->reason || a->tally.exits == b->tally.exits)
		return compare_kinds(a, b);
	return a->tally.exits > b->tally.exits ? -1 : 1;
}

static void merge_spots(GArray *list)
{
	struct hot_spot *spots = (struct hot_spot *)list->data;
	guint kept = 0;

	g_array_sort(list, compare_kinds);
	for (size_t i = 0; i < list->len; i++) {
		if (kept && !compare_kinds(&spots[kept - 1], &spots[i]))
			tally_add(&spots[kept - 1].tally, spots[i].tally);
		else
			spots[kept++] = spots[i];
	}
	g_array_sort(g_array_set_size(list, kept), compare_counts);
}

static int compare_weightiest_first(const void *left, const void *right)
{
	const struct hot_function *a = left, *b = right;
	return (a->weight < b->weight) - (a->weight > b->weight);
}

void hot_functions_finish(struct hot_functions *functions)
{
	for (size_t i = 0; i < functions->all->len; i++) {
		struct hot_function *function = hot_functions_at(functions, i);
		function->weight = tally_weight(function->tally, functions->total);
		merge_spots(function->spots);
	}
	g_array_sort(functions->all, compare_weightiest_first);
}
