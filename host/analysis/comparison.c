#include "host/analysis/comparison.h"

const struct format diff_formats[] = {
	{ .name = "text", .explains_unresolved = true, .write = diff_text },
	{ .name = "csv", .write = diff_csv },
	{ .name = "json", .write = diff_json },
	{ .name = "folded", .needs_stacks = true, .write = diff_folded },
	{ .name = "html",
	  .needs_stacks = true,
	  .needs_file = true,
	  .explains_unresolved = true,
	  .write = diff_html },
	{ 0 },
};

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

void comparison_init(struct comparison *comparison, const struct report *report)
{
	SCOPED(intern_deinit) struct intern rows;

	intern_init(&rows, (uint32_t)report->keys.count, 0);
	comparison->changes = g_array_new(FALSE, TRUE, sizeof(struct change));
	for (enum side side = BEFORE; side < SIDES; side++) {
		struct table *table = &comparison->tables[side];
		table_init(table, side_of(report, side),
			   &(struct table_request){ &report->keys, ALL_EVENTS, report->children });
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
	g_array_sort_with_data(comparison->changes, compare_changes, (void *)&report->keys);
}

void comparison_deinit(struct comparison *comparison)
{
	for (enum side side = BEFORE; side < SIDES; side++)
		table_deinit(&comparison->tables[side]);
	g_array_unref(comparison->changes);
}
