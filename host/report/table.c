#include "host/report/table.h"

struct ordering {
	const struct table *table;
	const struct key_list *keys;
};

static uint64_t weight(const struct table *table, struct counts counts)
{
	return table->by_period ? counts.period : counts.samples;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const struct row *a = left, *b = right;
	uint64_t a_weight = weight(ordering->table, a->counts), b_weight = weight(ordering->table, b->counts);

	if (a_weight != b_weight)
		return a_weight > b_weight ? -1 : 1;
	for (size_t i = 0; i < ordering->keys->count; i++) {
		if (a->values[i] != b->values[i])
			return (ordering->keys->at[i]->numeric ? strverscmp : strcmp)(a->values[i],
										      b->values[i]);
	}
	return 0;
}

static void keep_rows_above(struct table *table, double percent_limit)
{
	struct row *rows = (struct row *)table->rows->data;
	uint32_t kept = 0;

	for (uint32_t id = 0; id < table->groups.count; id++) {
		if (table_percent(table, rows[id].counts) >= percent_limit)
			rows[kept++] = (struct row){ rows[id].counts,
						     (const char *const *)intern_row(&table->groups, id) };
		else
			counts_add(&table->rest, rows[id].counts);
	}
	table->rest_rows = table->groups.count - kept;
	g_array_set_size(table->rows, kept);
}

void table_init(struct table *table, const struct pipeline *pipeline, const struct profile *profile,
		const struct key_list *keys, uint32_t event, double percent_limit)
{
	G_STATIC_ASSERT(sizeof(const char *) == sizeof(uint64_t));
	uint32_t first_event = event;

	*table = (struct table){ .rows = g_array_new(FALSE, TRUE, sizeof(struct row)), .by_period = true };
	intern_init(&table->groups, (uint32_t)keys->count, 0);
	for (size_t i = 0; i < profile->buckets->len; i++) {
		const struct bucket *bucket = profile_bucket(profile, i);
		uint64_t values[MAX_KEYS];
		if (event != ALL_EVENTS && bucket->sample.event != event)
			continue;
		first_event = first_event == ALL_EVENTS ? bucket->sample.event : first_event;
		table->by_period &= bucket->sample.event == first_event;
		for (size_t k = 0; k < keys->count; k++)
			values[k] = (uintptr_t)keys->at[k]->value(pipeline, &bucket->sample);
		uint32_t id = intern_add(&table->groups, values);
		if (id == table->rows->len)
			g_array_set_size(table->rows, id + 1);
		counts_add(&g_array_index(table->rows, struct row, id).counts, bucket->counts);
		counts_add(&table->total, bucket->counts);
	}
	table->by_period &= table->total.period > 0;
	keep_rows_above(table, percent_limit);
	g_array_sort_with_data(table->rows, compare_rows, &(struct ordering){ table, keys });
}

void table_deinit(struct table *table)
{
	intern_deinit(&table->groups);
	g_array_unref(table->rows);
}

double table_percent(const struct table *table, struct counts counts)
{
	uint64_t total = weight(table, table->total);
	return total ? 100.0 * (double)weight(table, counts) / (double)total : 0;
}
