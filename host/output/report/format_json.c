#include "host/analysis/sums.h"
#include "host/output/drop_listing.h"
#include "host/output/json_values.h"
#include "host/output/report/formats.h"

static json_t *make_rows(const struct report *report, struct table *table)
{
	json_t *rows = json_array();

	table_finish(table);
	for (size_t i = 0; i < table->rows->len; i++) {
		const struct row *row = table_row(table, i);
		json_t *object = json_pack("{so so sf}", "samples", json_count(row->counts.samples), "period",
					   json_count(row->counts.period), "percent",
					   table_percent(table, row->counts));
		for (size_t k = 0; k < report->keys.count; k++)
			json_object_set_new(object, report->keys.at[k]->name,
					    json_key_value(report->keys.at[k], row->values[k]));
		if (report->children)
			json_object_update_new(
				object, json_pack("{so sf}", "total_samples", json_count(row->total.samples),
						  "total_percent", table_percent(table, row->total)));
		json_array_append_new(rows, object);
	}
	return rows;
}

static json_t *make_stacks(const struct report *report, const struct paths *paths)
{
	json_t *stacks = json_array();

	for (uint32_t index = 0; index < paths_count(paths); index++) {
		struct path path = paths_at(paths, index);
		json_t *frames = json_array();
		for (size_t i = 0; i < path.depth; i++)
			json_array_append_new(
				frames,
				json_string(
					path.frames[report->tree == TREE_CALLEE ? path.depth - 1 - i : i]));
		json_array_append_new(
			stacks, json_pack("{so so ss ss so}", "samples", json_count(path.counts.samples),
					  "period", json_count(path.counts.period), "machine", path.machine,
					  "process", path.process, "frames", frames));
	}
	return stacks;
}

static json_t *make_split(struct shares *sums)
{
	static const char *const kinds[] = { "vm", "host", "idle" };
	g_autoptr(GArray) shares = shares_sort(sums);
	json_t *split = json_array();

	for (size_t i = 0; i < shares->len; i++) {
		const struct share *share = &g_array_index(shares, struct share, i);
		json_t *object = json_pack("{ss ss so}", "kind", kinds[share->kind], "name", share->name,
					   "samples", json_count(share->total.samples));
		for (int mode = 0; mode < MODE_COUNT; mode++)
			json_object_set_new(object, mode_name(mode),
					    json_count(share->by_mode[mode].samples));
		json_array_append_new(split, object);
	}
	return split;
}

static json_t *make_unnamed(const struct report *report)
{
	g_autoptr(GArray) unresolved = report_inputs_unresolved(report->inputs);
	json_t *unnamed = json_array();

	for (size_t i = 0; i < unresolved->len; i++) {
		const struct unresolved_count *entry = &g_array_index(unresolved, struct unresolved_count, i);
		json_array_append_new(unnamed, json_pack("{so ss}", "samples", json_count(entry->samples),
							 "reason", entry->reason));
	}
	return unnamed;
}

void format_json(const struct report *report, FILE *out)
{
	json_t *document = json_object(), *keys = json_array(), *dropped = json_array();
	SCOPED(sums_deinit) struct sums sums;

	sums_init(&sums, &(struct table_request){ &report->keys, ALL_EVENTS, report->children }, report->tree,
		  report->frames_have_lines);
	READ_EACH_INPUT (input, report->inputs) {
		json_auto_t *drops = drops_describe(input->summary.drops, report->filter);
		json_array_extend(dropped, drops);
		sums_add(&sums, input);
	}
	for (size_t k = 0; k < report->keys.count; k++)
		json_array_append_new(keys, json_string(report->keys.at[k]->name));
	json_object_set_new(document, "samples", json_count(report_inputs_total(report->inputs).samples));
	json_object_set_new(document, "period", json_count(report_inputs_total(report->inputs).period));
	json_object_set_new(document, "lost", json_count(report_inputs_lost(report->inputs)));
	json_object_set_new(document, "dropped", dropped);
	json_object_set_new(document, "split", make_split(&sums.shares));
	json_object_set_new(document, "keys", keys);
	json_object_set_new(document, "rows", make_rows(report, &sums.table));
	if (report->tree)
		json_object_set_new(document, "stacks", make_stacks(report, &sums.paths));
	json_object_set_new(document, "unnamed", make_unnamed(report));
	g_autoptr(GPtrArray) warnings = report_inputs_caveats(report->inputs, true);
	json_object_set_new(document, "warnings", json_texts(warnings));
	json_write_document(document, out);
}
