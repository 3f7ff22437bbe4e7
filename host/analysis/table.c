#include "host/analysis/table.h"

struct builder {
	struct table *table;
	const struct pipeline *pipeline;
	bool by_stack; /* Some key depends on the whole stack. */
	struct intern frames; /* Caches the row of each of a sample's frames, plus one. */
	uint64_t values[BATCH_SAMPLES * MAX_KEYS];
};

static uint64_t weight(const struct table *table, struct counts counts)
{
	return table->by_period ? counts.period : counts.samples;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct table *table = context;
	const struct row *a = left, *b = right;
	uint64_t a_weight = weight(table, a->total), b_weight = weight(table, b->total);

	if (a_weight != b_weight)
		return a_weight > b_weight ? -1 : 1;
	return key_values_compare(&table->keys, a->values, b->values);
}

/* The last of the @count heaviest rows. It spares sorting a long tail that is not shown. */
static struct row last_of_heaviest(struct table *table, size_t count)
{
	g_autoptr(GArray) heaviest = g_array_new(FALSE, FALSE, sizeof(struct row));

	for (size_t i = 0; i < table->rows->len; i++) {
		const struct row *row = table_row(table, i);
		guint place = heaviest->len;
		while (place && compare_rows(row, &g_array_index(heaviest, struct row, place - 1), table) < 0)
			place--;
		if (place < count)
			g_array_set_size(g_array_insert_vals(heaviest, place, row, 1), MIN(i + 1, count));
	}
	return g_array_index(heaviest, struct row, heaviest->len - 1);
}

static void keep_shown_rows(struct table *table)
{
	struct row *rows = (struct row *)table->rows->data;
	double limit = table->request.percent_limit;
	uint32_t above = 0, kept = 0;

	for (uint32_t id = 0; id < table->groups.count; id++) {
		rows[id].values = (const char *const *)intern_row(&table->groups, id);
		above += table_percent(table, rows[id].total) >= limit;
	}
	size_t shown = MIN(rows_to_show(above, table->request.limit_is_default), table->groups.count);
	struct row last = shown > above ? last_of_heaviest(table, shown) : (struct row){ 0 };
	for (uint32_t id = 0; id < table->groups.count; id++) {
		if (shown > above ? compare_rows(&rows[id], &last, table) <= 0
				  : table_percent(table, rows[id].total) >= limit)
			rows[kept++] = rows[id];
		else
			counts_add(&table->rest, rows[id].counts);
	}
	table->rest_rows = table->groups.count - kept;
	g_array_set_size(table->rows, kept);
}

/* @frame is @sample, or one of its callers in its place. */
static void find_values(const struct builder *builder, const struct attributed *frame,
			const struct attributed *sample, uint64_t *ret)
{
	const struct key_list *keys = &builder->table->keys;

	for (size_t k = 0; k < keys->count; k++)
		ret[k] = (uintptr_t)keys->at[k]->value(builder->pipeline,
						       keys->at[k]->of_stack ? sample : frame);
}

static void add_rows(struct builder *builder, const uint64_t *values, size_t count, uint32_t *ret_ids)
{
	struct table *table = builder->table;

	intern_add_batch(&table->groups, values, count, ret_ids);
	g_array_set_size(table->rows, table->groups.count);
	g_array_set_size(builder->table->last_bucket, table->groups.count);
}

static uint32_t row_of(struct builder *builder, const struct attributed *frame,
		       const struct attributed *sample)
{
	uint64_t values[MAX_KEYS] = { 0 };
	uint32_t id;

	find_values(builder, frame, sample, values);
	add_rows(builder, values, 1, &id);
	return id;
}

/* A function that is twice in a stack counts once. */
static void add_to_total(struct builder *builder, uint32_t id, size_t bucket, struct counts counts)
{
	size_t *last = &g_array_index(builder->table->last_bucket, size_t, id);

	if (*last != bucket + 1)
		counts_add(&g_array_index(builder->table->rows, struct row, id).total, counts);
	*last = bucket + 1;
}

static void add_callers(struct builder *builder, size_t index, const struct bucket *bucket)
{
	const struct stacks *stacks = &builder->pipeline->stacks;
	struct attributed frame = bucket->sample;

	for (uint32_t stack = frame.callers; stack != NO_STACK; stack = stacks_caller(stacks, stack)) {
		frame.location = stacks_location(stacks, stack);
		uint64_t key[] = {
			intern_pair(frame.thread, frame.location), intern_pair(frame.event, frame.cpu),
			intern_pair(frame.task, frame.details),
			builder->by_stack ? intern_pair(bucket->sample.callers, bucket->sample.location) : 0
		};
		uint64_t *row = intern_value(&builder->frames, intern_add(&builder->frames, key));
		if (!*row) {
			frame.location = pipeline_stand_in(builder->pipeline, frame.location);
			*row = 1 + row_of(builder, &frame, &bucket->sample);
		}
		add_to_total(builder, (uint32_t)*row - 1, index, bucket->counts);
	}
}

static void add_buckets(struct builder *builder, const struct bucket *const *buckets, size_t count)
{
	struct table *table = builder->table;
	uint64_t *values = builder->values;
	uint32_t ids[BATCH_SAMPLES];

	for (size_t i = 0; i < count; i++)
		find_values(builder, &buckets[i]->sample, &buckets[i]->sample,
			    values + i * table->keys.count);
	add_rows(builder, values, count, ids);
	for (size_t i = 0; i < count; i++, table->buckets_added++) {
		counts_add(&g_array_index(table->rows, struct row, ids[i]).counts, buckets[i]->counts);
		counts_add(&table->total, buckets[i]->counts);
		add_to_total(builder, ids[i], table->buckets_added, buckets[i]->counts);
		if (builder->table->request.children)
			add_callers(builder, table->buckets_added, buckets[i]);
	}
}

void table_init(struct table *table, const struct table_request *request)
{
	G_STATIC_ASSERT(sizeof(const char *) == sizeof(uint64_t));
	*table = (struct table){ .rows = g_array_new(FALSE, TRUE, sizeof(struct row)),
				 .by_period = true,
				 .request = *request,
				 .keys = *request->keys,
				 .last_bucket = g_array_new(FALSE, TRUE, sizeof(size_t)) };
	intern_init(&table->groups, (uint32_t)request->keys->count, 0);
}

void table_add(struct table *table, const struct report_input *input)
{
	struct builder builder = { table, input->pipeline, key_list_needs_stacks(&table->keys) };
	const struct bucket *batch[BATCH_SAMPLES];
	const char *last_event = NULL;
	size_t count = 0;

	intern_init(&builder.frames, 4, 1);
	FOR_EACH_BUCKET (bucket, input) {
		if (bucket_event(input, bucket) != last_event) {
			if (!bucket_is_of(input, bucket, table->request.event))
				continue;
			last_event = bucket_event(input, bucket);
			table->first_event = table->first_event ? table->first_event : g_strdup(last_event);
			table->by_period &= g_str_equal(last_event, table->first_event);
		}
		batch[count++] = bucket;
		if (count == BATCH_SAMPLES) {
			add_buckets(&builder, batch, count);
			count = 0;
		}
	}
	add_buckets(&builder, batch, count);
	intern_deinit(&builder.frames);
}

void table_finish(struct table *table)
{
	table->by_period &= table->total.period > 0;
	keep_shown_rows(table);
	g_array_sort_with_data(table->rows, compare_rows, table);
}

void table_init_from(struct table *table, const struct report_input *input,
		     const struct table_request *request)
{
	table_init(table, request);
	table_add(table, input);
	table_finish(table);
}

void table_deinit(struct table *table)
{
	intern_deinit(&table->groups);
	g_array_unref(table->rows);
	g_array_unref(table->last_bucket);
	g_free(table->first_event);
}

double table_percent(const struct table *table, struct counts counts)
{
	uint64_t total = weight(table, table->total);
	return total ? 100.0 * (double)weight(table, counts) / (double)total : 0;
}
