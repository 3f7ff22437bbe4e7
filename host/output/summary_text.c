#include "host/output/summary_text.h"

#include "host/analysis/overview.h"
#include "host/base/text.h"
#include "host/output/grid.h"

#include <inttypes.h>

enum {
	MOST_UNRESOLVED = 8
};

void report_input_write_title(const struct report_input *input, const char *lead, size_t columns, FILE *out)
{
	const struct recording *recording = input->pipeline->recording;
	uint64_t shown = input->profile->total.samples, all;
	g_autoptr(GString) title = g_string_new(NULL);

	pipeline_sampled_events(input->pipeline, &all);
	g_string_append_printf(title, "%s: %" PRIu64, input->title, shown);
	if (input->pipeline->has_branches)
		g_string_append_printf(title, " branch%s in %" PRIu64, shown == 1 ? "" : "es", all);
	else if (shown != all)
		g_string_append_printf(title, " of %" PRIu64, all);
	g_string_append_printf(title, " sample%s", text_plural(all));
	if (recording->last_sample_ns > recording->first_sample_ns)
		g_string_append_printf(title, " in %.2f s",
				       (double)(recording->last_sample_ns - recording->first_sample_ns) /
					       1e9);
	if (recording->metadata.hostname)
		g_string_append_printf(title, " on %s", recording->metadata.hostname);
	if (recording->lost)
		g_string_append_printf(title, "; %" PRIu64 " more were lost, so the shares may be off",
				       recording->lost);
	paragraph_write(lead, title->str, columns, out);
}

void caveats_write(const GPtrArray *texts, size_t columns, FILE *out)
{
	for (size_t i = 0; i < texts->len; i++) {
		g_autofree char *sentence = g_strconcat(texts->pdata[i], ".", NULL);
		paragraph_write("Warning: ", sentence, columns, out);
	}
}

void unresolved_write(const GArray *unresolved, uint64_t total, const char *thing, bool all_unresolved,
		      size_t columns, FILE *out)
{
	const struct unresolved_count *all = (const struct unresolved_count *)unresolved->data;
	uint64_t unnamed = 0;

	for (size_t i = 0; i < unresolved->len; i++)
		unnamed += all[i].samples;
	if (unnamed)
		fprintf(out, "\n%" PRIu64 " %s%s (%.1f%%) %s unnamed:\n", unnamed, thing,
			text_plural(unnamed), 100.0 * (double)unnamed / (double)total,
			unnamed == 1 ? "is" : "are");
	for (size_t i = 0; i < unresolved->len; i++) {
		bool rest = i == MOST_UNRESOLVED && !all_unresolved && unresolved->len > i + 1;
		g_autofree char *lead = g_strdup_printf("%7" PRIu64 "  ", rest ? unnamed : all[i].samples);
		g_autofree char *text =
			rest ? g_strdup_printf("for %zu more reasons, which -v lists.", unresolved->len - i)
			     : g_strconcat(all[i].reason, ".", NULL);
		paragraph_write(lead, text, columns, out);
		if (rest)
			break;
		unnamed -= all[i].samples;
	}
}
