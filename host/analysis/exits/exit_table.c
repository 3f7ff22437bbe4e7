#include "host/analysis/exits/exit_table.h"

#define NO_ROW UINT32_MAX

/* Laid out as a row of an intern table. */
struct bin {
	uint64_t key; /* The table's row, and the bin's number. */
	uint64_t count, longest_ns;
};

static int compare_bins(const void *left, const void *right)
{
	const struct bin *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

/* The bins of all of each row's buckets together, in order. */
static GArray *merge_bins(const struct exit_profile *profile, const uint32_t *row_of_bucket)
{
	SCOPED(intern_deinit) struct intern merged;
	GArray *bins = g_array_new(FALSE, FALSE, sizeof(struct bin));

	intern_init(&merged, 1, 2);
	for (uint32_t id = 0; id < profile->bins.count; id++) {
		const uint64_t *words = intern_row(&profile->bins, id);
		uint32_t row = row_of_bucket[words[0] >> 32];
		if (row == NO_ROW)
			continue;
		uint64_t *sums = intern_value(
			&merged, intern_add(&merged, &(uint64_t){ intern_pair(row, (uint32_t)words[0]) }));
		sums[0] += words[1];
		sums[1] = MAX(sums[1], words[2]);
	}
	g_array_sort(g_array_append_vals(bins, merged.rows, merged.count), compare_bins);
	return bins;
}

/* A percentile is the longest time in the bin that holds its rank, so it is always one that was measured. */
static void find_percentiles(struct exit_table *table, const struct exit_profile *profile,
			     const uint32_t *row_of_bucket)
{
	g_autoptr(GArray) list = merge_bins(profile, row_of_bucket);
	const struct bin *bins = (const struct bin *)list->data;
	uint64_t before = 0;

	for (size_t i = 0; i < list->len; before += bins[i++].count) {
		struct exit_row *row = &g_array_index(table->rows, struct exit_row, bins[i].key >> 32);
		if (i && bins[i].key >> 32 != bins[i - 1].key >> 32)
			before = 0;
		if (before * 2 < row->figures.timed)
			row->p50_ns = MAX(row->p50_ns, bins[i].longest_ns);
		if (before * 100 < row->figures.timed * 99)
			row->p99_ns = MAX(row->p99_ns, bins[i].longest_ns);
	}
}

static uint64_t weight(enum exit_ranking ranking, struct exit_figures figures)
{
	const uint64_t weights[] = { [RANK_BY_TOTAL] = figures.total_ns,
				     [RANK_BY_COUNT] = figures.count,
				     [RANK_BY_MEAN] = exit_figures_mean(figures),
				     [RANK_BY_MAX] = figures.max_ns };
	return weights[ranking];
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct exit_request *request = context;
	const struct exit_row *a = left, *b = right;
	const uint64_t weights[][2] = {
		{ weight(request->ranking, a->overhead), weight(request->ranking, b->overhead) },
		{ a->overhead.count, b->overhead.count },
		{ weight(request->ranking, a->figures), weight(request->ranking, b->figures) },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(weights); i++) {
		if (weights[i][0] != weights[i][1])
			return weights[i][0] > weights[i][1] ? -1 : 1;
	}
	return key_values_compare(request->keys, a->values, b->values);
}

void exit_table_init(struct exit_table *table, const struct pipeline *pipeline,
		     const struct exit_profile *profile, const struct exit_request *request)
{
	g_autofree uint32_t *row_of_bucket = g_new(uint32_t, profile->buckets->len + 1);
	uint64_t values[MAX_KEYS];

	*table = (struct exit_table){ .rows = g_array_new(FALSE, TRUE, sizeof(struct exit_row)) };
	intern_init(&table->groups, (uint32_t)request->keys->count, 0);
	for (size_t i = 0; i < profile->buckets->len; i++) {
		const struct exit_bucket *bucket = exit_profile_bucket(profile, i);
		row_of_bucket[i] = NO_ROW;
		if (!bucket->is_shown || request->choice == (bucket->is_halt ? NO_HALTS : ONLY_HALTS))
			continue;
		for (size_t k = 0; k < request->keys->count; k++)
			values[k] = (uintptr_t)request->keys->at[k]->value(pipeline, &bucket->at);
		row_of_bucket[i] = intern_add(&table->groups, values);
		struct exit_row *row = &g_array_index(g_array_set_size(table->rows, table->groups.count),
						      struct exit_row, row_of_bucket[i]);
		exit_figures_add(&row->figures, bucket->figures);
		exit_figures_add(&table->total, bucket->figures);
		if (!bucket->is_halt)
			exit_figures_add(&row->overhead, bucket->figures);
	}
	for (uint32_t id = 0; id < table->groups.count; id++)
		g_array_index(table->rows, struct exit_row, id).values =
			(const char *const *)intern_row(&table->groups, id);
	find_percentiles(table, profile, row_of_bucket);
	g_array_sort_with_data(table->rows, compare_rows, (void *)request);
}

void exit_table_deinit(struct exit_table *table)
{
	intern_deinit(&table->groups);
	g_array_unref(table->rows);
}

double exit_table_percent(const struct exit_table *table, struct exit_figures figures)
{
	if (table->total.total_ns)
		return 100.0 * (double)figures.total_ns / (double)table->total.total_ns;
	return table->total.count ? 100.0 * (double)figures.count / (double)table->total.count : 0;
}
