#include "host/output/page/page_findings.h"

#include "host/output/explain/explain.h"
#include "host/output/json_values.h"
#include "host/output/page/page_owners.h"
#include "host/perfdata/guest_waits.h"

void page_add_findings(const struct report *report, json_t *data)
{
	g_autoptr(GArray) findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
	g_autoptr(GPtrArray) gaps = g_ptr_array_new();
	bool any = false;

	FOR_EACH_INPUT(input, report->inputs)
	{
		const struct diagnosis *diagnosis = input->diagnosis;
		if (!diagnosis)
			continue;
		any = true;
		for (size_t i = 0; i < diagnosis->findings->len; i++) {
			struct finding finding = g_array_index(diagnosis->findings, struct finding, i);
			finding.vm = page_name_of_vm(input, finding.machine, report->inputs.count > 1);
			g_array_append_val(findings, finding);
		}
		for (size_t i = 0; i < diagnosis->gaps->len; i++) {
			if (!g_ptr_array_find(gaps, diagnosis->gaps->pdata[i], NULL))
				g_ptr_array_add(gaps, diagnosis->gaps->pdata[i]);
		}
	}
	findings_sort(findings);
	if (any)
		json_object_update_new(data, json_pack("{s{so so} ss}", "diagnosis", "findings",
						       explain_findings(findings), "cannotTell",
						       json_texts(gaps), "waitsEvent", WAITS_EVENT));
}
