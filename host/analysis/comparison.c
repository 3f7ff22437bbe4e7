#include "host/analysis/comparison.h"

static int compare_changes(const void *left, const void *right, void *keys)
{
	const struct change *a = left, *b = right;
	double a_size = ABS(change_size(a)), b_size = ABS(change_size(b));

	if (a_size != b_size)
		return a_size > b_size ? -1 : 1;
	if (a->percent[AFTER] != b->percent[AFTER])
		return a->percent[AFTER] > b->percent[AFTER] ? -1 : 1;
	return key_values_compare(keys, a->values, b->values);
}

void comparison_init(struct profile_comparison *comparison, struct report_inputs inputs,
		     const struct key_list *keys, bool children)
{
	SCOPED(intern_deinit) struct intern rows;

	intern_init(&rows, (uint32_t)keys->count, 0);
	comparison->changes = g_array_new(FALSE, TRUE, sizeof(struct change));
	for (enum side side = BEFORE; side < SIDES; side++) {
		struct table *table = &comparison->tables[side];
		table_init_from(table, inputs.at + side,
				&(struct table_request){ keys, ALL_EVENTS, children });
		for (size_t i = 0; i < table->rows->len; i++) {
			const struct row *row = table_row(table, i);
			uint32_t id = intern_add(&rows, (const uint64_t *)row->values);
			g_array_set_size(comparison->changes, rows.count);
			struct change *change = &g_array_index(comparison->changes, struct change, id);
			change->values = row->values;
			change->samples[side] = row->total.samples;
			change->percent[side] = table_percent(table, row->total);
		}
	}
	g_array_sort_with_data(comparison->changes, compare_changes, (void *)keys);
}

void comparison_deinit(struct profile_comparison *comparison)
{
	for (enum side side = BEFORE; side < SIDES; side++)
		table_deinit(&comparison->tables[side]);
	g_array_unref(comparison->changes);
}
