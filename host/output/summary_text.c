#include "host/output/summary_text.h"

#include "host/analysis/overview.h"
#include "host/base/clock.h"
#include "host/base/text.h"
#include "host/output/grid.h"

#include <inttypes.h>

enum {
	MOST_UNRESOLVED = 8
};

static void append_counts(GString *title, const struct input_summary *summary)
{
	uint64_t shown = summary->total.samples;

	g_string_append_printf(title, ": %" PRIu64, shown);
	if (summary->has_branches)
		g_string_append_printf(title, " branch%s in %" PRIu64, shown == 1 ? "" : "es",
				       summary->all_samples);
	else if (shown != summary->all_samples)
		g_string_append_printf(title, " of %" PRIu64, summary->all_samples);
	g_string_append_printf(title, " sample%s", text_plural(summary->all_samples));
	if (summary->last_ns > summary->first_ns)
		g_string_append_printf(title, " in %.2f s",
				       (double)(summary->last_ns - summary->first_ns) / 1e9);
	if (summary->hostname)
		g_string_append_printf(title, " on %s", summary->hostname);
	if (summary->lost)
		g_string_append_printf(title, "; %" PRIu64 " more were lost, so the shares may be off",
				       summary->lost);
}

void report_input_write_title(const struct report_input *input, const char *lead, size_t columns, FILE *out)
{
	g_autoptr(GString) title = g_string_new(input->title);

	append_counts(title, &input->summary);
	paragraph_write(lead, title->str, columns, out);
}

static void append_time_of_day(GString *title, const char *lead, int64_t wall_ns)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(wall_ns / (int64_t)SECOND_NS);
	g_autofree char *text = g_date_time_format(time, "%F %T %Z");

	g_string_append_printf(title, "%s%s", lead, text);
}

/* Its seconds are those that were recorded, so a gap between periods shows against the two times. */
static void write_summed_title(struct report_inputs inputs, size_t columns, FILE *out)
{
	struct input_summary sum = { .has_branches = inputs.at->summary.has_branches,
				     .hostname = inputs.at->summary.hostname };
	g_autoptr(GString) title = g_string_new(NULL);
	int64_t start = INT64_MAX, end = 0;
	size_t count = 0;

	FOR_EACH_INPUT (input, inputs) {
		if (!input->title)
			continue;
		count++;
		counts_add(&sum.total, input->summary.total);
		sum.all_samples += input->summary.all_samples;
		sum.lost += input->summary.lost;
		sum.last_ns += input->end_ns - input->start_ns;
		sum.hostname = sum.hostname == input->summary.hostname ? sum.hostname : NULL;
		start = MIN(start, report_input_time_of_day(input, input->start_ns));
		end = MAX(end, report_input_time_of_day(input, input->end_ns));
	}
	g_string_printf(title, "%zu recordings", count);
	if (start) {
		append_time_of_day(title, " from ", start);
		append_time_of_day(title, " to ", end);
	}
	append_counts(title, &sum);
	paragraph_write("", title->str, columns, out);
}

void report_inputs_write_titles(struct report_inputs inputs, size_t columns, FILE *out)
{
	if (inputs.count > MOST_LISTED_INPUTS) {
		write_summed_title(inputs, columns, out);
		return;
	}
	FOR_EACH_INPUT (input, inputs) {
		if (input->title)
			report_input_write_title(input, "", columns, out);
	}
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
