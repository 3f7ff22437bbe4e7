#include "host/output/page/page_vcpu_totals.h"

#include "host/analysis/exits/vcpu_rows.h"
#include "host/output/json_values.h"
#include "host/output/page/page_owners.h"

static json_t *describe_row(const struct report_input *input, const struct vcpu_row *row, bool with_host)
{
	const struct traces *traces = &input->pipeline->exits->context.traces;
	g_autofree char *waits = vcpu_row_explain_waiting(row, input->pipeline);
	json_t *ns = json_array();

	for (int state = 0; state < STATE_COUNT; state++)
		json_array_append_new(ns, vcpu_state_is_told(traces, state) ? json_count(row->ns[state])
									    : json_null());
	return json_pack("{ss ss si so so ss?}", "vm", page_name_of_vm(input, row->vm, with_host), "label",
			 page_name_on_host(input, row->label, with_host), "vcpu", row->vcpu, "elapsedNs",
			 json_count(row->elapsed_ns), "ns", ns, "waits",
			 waits ? page_name_on_host(input, waits, with_host) : NULL);
}

json_t *page_vcpu_totals_create(void)
{
	json_t *headings = json_array();

	for (int state = 0; state < STATE_COUNT; state++)
		json_array_append_new(headings, json_string(vcpu_state_names[state].heading));
	return json_pack("{so s[]}", "headings", headings, "rows");
}

void page_vcpu_totals_add(json_t *totals, const struct report *report, const struct report_input *input)
{
	const struct exits *exits = input->pipeline->exits;

	if (!exits || !exits->context.traces.has[TRACE_ENTRY])
		return;
	g_autoptr(GArray) rows = vcpu_rows_create(input->pipeline, report->filter, false);
	for (size_t i = 0; i < rows->len; i++)
		json_array_append_new(json_object_get(totals, "rows"),
				      describe_row(input, &g_array_index(rows, struct vcpu_row, i),
						   report->inputs.count > 1));
}
