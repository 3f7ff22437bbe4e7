#include "host/output/explain/explain.h"

#include "host/base/text.h"
#include "host/output/grid.h"
#include "host/output/json_values.h"

enum {
	READABLE_WIDTH = 100
};

static void write_vm(const GArray *findings, const char *vm, size_t width, FILE *out)
{
	fprintf(out, "\n%s\n", vm);
	for (size_t i = 0; i < findings->len; i++) {
		const struct finding *finding = &g_array_index(findings, struct finding, i);
		if (finding->vm != vm)
			continue;
		fprintf(out, "%4.0f%%  %s\n", 100 * finding->share, finding->cause);
		paragraph_write("       ", finding->evidence, width, out);
		paragraph_write("       ", finding->remedy, width, out);
	}
}

/* The VM with the largest finding comes first. */
void explain_text(const struct explanation *explanation, FILE *out)
{
	const struct diagnosis *diagnosis = explanation->diagnosis;
	size_t width = explanation->columns ? MIN(explanation->columns, READABLE_WIDTH) : READABLE_WIDTH;
	g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) others = g_string_new(NULL);

	fprintf(out, "%u VM%s over %.1f s. Each finding has its share of the time.\n", diagnosis->vms->len,
		text_plural(diagnosis->vms->len), (double)explanation->elapsed_ns / 1e9);
	for (size_t i = 0; i < diagnosis->findings->len; i++) {
		const char *vm = g_array_index(diagnosis->findings, struct finding, i).vm;
		if (g_hash_table_add(written, (void *)vm))
			write_vm(diagnosis->findings, vm, width, out);
	}
	for (size_t i = 0; i < diagnosis->vms->len; i++) {
		if (!g_hash_table_contains(written, diagnosis->vms->pdata[i]))
			g_string_append_printf(others, "%s%s", others->len ? ", " : "",
					       (const char *)diagnosis->vms->pdata[i]);
	}
	if (others->len) {
		fputc('\n', out);
		paragraph_write("No finding: ", others->str, width, out);
	}
	if (diagnosis->gaps->len || explanation->warnings->len)
		fputs("\nWhat this recording cannot tell:\n", out);
	for (size_t i = 0; i < diagnosis->gaps->len; i++)
		paragraph_write("- ", diagnosis->gaps->pdata[i], width, out);
	for (size_t i = 0; i < explanation->warnings->len; i++) {
		g_autofree char *sentence = g_strconcat(explanation->warnings->pdata[i], ".", NULL);
		paragraph_write("- ", sentence, width, out);
	}
}

json_t *explain_findings(const GArray *all)
{
	json_t *findings = json_array();

	for (size_t i = 0; i < all->len; i++) {
		const struct finding *finding = &g_array_index(all, struct finding, i);
		json_array_append_new(findings, json_pack("{ss ss sf ss ss}", "vm", finding->vm, "cause",
							  finding->cause, "share", finding->share, "evidence",
							  finding->evidence, "remedy", finding->remedy));
	}
	return findings;
}

void explain_json(const struct explanation *explanation, FILE *out)
{
	const struct diagnosis *diagnosis = explanation->diagnosis;

	json_write_document(json_pack("{so so so so so}", "findings", explain_findings(diagnosis->findings),
				      "vms", json_texts(diagnosis->vms), "elapsed_ns",
				      json_count(explanation->elapsed_ns), "cannot_tell",
				      json_texts(diagnosis->gaps), "warnings",
				      json_texts(explanation->warnings)),
			    out);
}
