#include "host/output/diff/diff_formats.h"
#include "host/output/diff/diff_mismatches.h"
#include "host/output/drop_listing.h"
#include "host/output/json_values.h"

static json_t *make_side(const struct report *report, enum side which)
{
	struct report_inputs side = side_of(report->inputs, which);

	return json_pack("{so so so so}", "samples", json_count(report_inputs_total(side).samples), "period",
			 json_count(report_inputs_total(side).period), "lost",
			 json_count(report_inputs_lost(side)), "dropped",
			 drops_describe(side.at->summary.drops, report->filter));
}

void diff_json(const struct report *report, FILE *out)
{
	SCOPED(comparison_deinit) struct profile_comparison comparison;
	g_autoptr(GPtrArray) warnings = diff_warnings(report);
	json_t *keys = json_array(), *rows = json_array();

	comparison_init(&comparison, report->inputs, &report->keys, report->children);
	for (size_t k = 0; k < report->keys.count; k++)
		json_array_append_new(keys, json_string(report->keys.at[k]->name));
	for (size_t i = 0; i < comparison.changes->len; i++) {
		const struct change *change = comparison_at(&comparison, i);
		json_t *row = json_pack("{sf sf sf so so}", "change", change_size(change), "before_percent",
					change->percent[BEFORE], "after_percent", change->percent[AFTER],
					"before_samples", json_count(change->samples[BEFORE]),
					"after_samples", json_count(change->samples[AFTER]));
		for (size_t k = 0; k < report->keys.count; k++)
			json_object_set_new(row, report->keys.at[k]->name,
					    json_key_value(report->keys.at[k], change->values[k]));
		json_array_append_new(rows, row);
	}
	json_write_document(json_pack("{so so so so so}", "before", make_side(report, BEFORE), "after",
				      make_side(report, AFTER), "keys", keys, "rows", rows, "warnings",
				      json_texts(warnings)),
			    out);
}
