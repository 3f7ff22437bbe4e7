#include "host/output/page/page_changes.h"

#include "host/analysis/comparison.h"
#include "host/output/json_values.h"
#include "host/output/page/page_owners.h"

struct changes {
	const struct report *report;
	const char *one_event;
	struct intern known; /* The values of each row. */
	json_t *rows, *counts;
};

static void add_side(struct changes *changes, enum side side)
{
	static const struct key owner = { .value = page_owner };
	struct key_list keys = changes->report->keys;
	size_t shown = keys.count;
	SCOPED(table_deinit) struct table table;

	keys.at[keys.count++] = key_find("event");
	keys.at[keys.count++] = &owner;
	table_init_from(&table, changes->report->inputs.at + side,
			&(struct table_request){ &keys, ALL_EVENTS, true });
	for (size_t i = 0; i < table.rows->len; i++) {
		const struct row *row = table_row(&table, i);
		uint32_t id = intern_add(&changes->known, (const uint64_t *)row->values);
		if (id == json_array_size(changes->rows)) {
			json_t *values = json_array();
			for (size_t k = 0; k < shown; k++)
				json_array_append_new(values, json_string(row->values[k]));
			json_array_append_new(changes->rows, values);
		}
		json_array_append_new(changes->counts,
				      json_pack("[issi[oo][oo]]", id,
						changes->one_event ? changes->one_event : row->values[shown],
						row->values[shown + 1], side, json_count(row->counts.samples),
						json_count(row->counts.period),
						json_count(row->total.samples),
						json_count(row->total.period)));
	}
}

json_t *page_changes(const struct report *report, const char *one_event)
{
	struct changes changes = { report, one_event, .rows = json_array(), .counts = json_array() };
	json_t *keys = json_array();

	for (size_t k = 0; k < report->keys.count; k++)
		json_array_append_new(keys, json_pack("{ss ss}", "name", report->keys.at[k]->name, "heading",
						      report->keys.at[k]->heading));
	intern_init(&changes.known, (uint32_t)report->keys.count, 0);
	for (enum side side = BEFORE; side < SIDES; side++)
		add_side(&changes, side);
	intern_deinit(&changes.known);
	return json_pack("{so sb si so so}", "keys", keys, "withCallees", report->children, "standardErrors",
			 STANDARD_ERRORS, "rows", changes.rows, "counts", changes.counts);
}
