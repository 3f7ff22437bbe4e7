#include "host/output/page/page_findings.h"

#include "host/output/explain/explain.h"
#include "host/output/json_values.h"
#include "host/output/page/page_owners.h"
#include "host/perfdata/guest_waits.h"

void page_findings_init(struct page_findings *all)
{
	*all = (struct page_findings){ g_array_new(FALSE, FALSE, sizeof(struct finding)), g_ptr_array_new() };
}

void page_findings_deinit(struct page_findings *all)
{
	g_array_unref(all->findings);
	g_ptr_array_unref(all->gaps);
}

void page_findings_add(struct page_findings *all, const struct report_input *input, bool with_host)
{
	const struct diagnosis *diagnosis = input->diagnosis;

	if (!diagnosis)
		return;
	all->has_any = true;
	for (size_t i = 0; i < diagnosis->findings->len; i++) {
		struct finding finding = g_array_index(diagnosis->findings, struct finding, i);
		finding.vm = page_name_of_vm(input, finding.machine, with_host);
		finding.machine = NULL;
		g_array_append_val(all->findings, finding);
	}
	for (size_t i = 0; i < diagnosis->gaps->len; i++) {
		if (!g_ptr_array_find(all->gaps, diagnosis->gaps->pdata[i], NULL))
			g_ptr_array_add(all->gaps, diagnosis->gaps->pdata[i]);
	}
}

void page_findings_describe(struct page_findings *all, json_t *data)
{
	findings_sort(all->findings);
	if (all->has_any)
		json_object_update_new(data, json_pack("{s{so so} ss}", "diagnosis", "findings",
						       explain_findings(all->findings), "cannotTell",
						       json_texts(all->gaps), "waitsEvent", WAITS_EVENT));
}
