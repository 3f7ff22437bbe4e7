#include "host/analysis/caveats.h"
#include "host/analysis/overview.h"
#include "host/base/text.h"
#include "host/output/diff/diff_formats.h"
#include "host/output/diff/diff_mismatches.h"
#include "host/output/grid.h"
#include "host/output/summary_text.h"

#include <inttypes.h>

/* Whether two draws of samples from one and the same profile could well differ by as much. */
static bool is_noise(const struct profile_comparison *comparison, const struct change *change)
{
	double before = (double)comparison->tables[BEFORE].total.samples,
	       after = (double)comparison->tables[AFTER].total.samples;
	double pooled = (double)(change->samples[BEFORE] + change->samples[AFTER]) / (before + after);
	double size = change_size(change) / 100 / STANDARD_ERRORS;

	return size * size <= pooled * (1 - pooled) * (1 / before + 1 / after);
}

/* Returns whether any row is marked as noise. */
static bool write_changes(const struct report *report, const struct profile_comparison *comparison,
			  size_t count, FILE *out)
{
	static const char *const headings[] = { "Change", "Before", "After" };
	SCOPED(grid_deinit) struct grid grid;
	bool has_noise = false;

	grid_init(&grid);
	grid.colour = report->colour;
	for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
		grid_add_column(&grid, headings[i], ALIGN_RIGHT);
	for (size_t k = 0; k < report->keys.count; k++)
		grid_add_column(&grid, report->keys.at[k]->heading,
				report->keys.at[k]->numeric ? ALIGN_RIGHT : ALIGN_LEFT);
	for (size_t i = 0; i < count; i++) {
		const struct change *change = comparison_at(comparison, i);
		bool noise = is_noise(comparison, change);
		grid_add_cell(&grid, "%s%+.2f", noise ? "~" : "", change_size(change));
		grid_tint(&grid, noise ? TINT_FAINT : change_size(change) > 0 ? TINT_RED : TINT_GREEN);
		for (enum side side = BEFORE; side < SIDES; side++) {
			if (change->samples[side])
				grid_add_cell(&grid, "%.2f%%", change->percent[side]);
			else
				grid_add_cell(&grid, NO_VALUE);
		}
		for (size_t k = 0; k < report->keys.count; k++)
			grid_add_cell(&grid, "%s", change->values[k]);
		has_noise |= noise;
	}
	grid_write(&grid, report->columns, out);
	return has_noise;
}

void diff_text(const struct report *report, FILE *out)
{
	g_autoptr(GArray) unresolved = report_inputs_unresolved(report->inputs);
	g_autoptr(GPtrArray) warnings = diff_warnings(report);
	SCOPED(comparison_deinit) struct profile_comparison comparison;
	size_t shown = 0;

	report_input_write_title(report->inputs.at + BEFORE, "Before: ", report->columns, out);
	report_input_write_title(report->inputs.at + AFTER, "After:  ", report->columns, out);
	caveats_write(warnings, report->columns, out);
	fputc('\n', out);
	comparison_init(&comparison, report->inputs, &report->keys, report->children);
	while (shown < comparison.changes->len &&
	       ABS(change_size(comparison_at(&comparison, shown))) >= report->percent_limit)
		shown++;
	shown = MIN(rows_to_show(shown, report->limit_is_default), comparison.changes->len);
	bool has_noise = shown && write_changes(report, &comparison, shown, out);
	size_t rest = comparison.changes->len - shown;
	g_autofree char *text =
		g_strdup_printf("%zu row%s changed by less than %g points (--percent-limit 0 shows all).",
				rest, text_plural(rest), report->percent_limit);
	if (rest)
		paragraph_write("", text, report->columns, out);
	if (has_noise)
		paragraph_write("", "~ marks a change that chance could explain, with this few samples.",
				report->columns, out);
	unresolved_write(unresolved, report_inputs_total(report->inputs).samples, "sample",
			 report->all_unresolved, report->columns, out);
}
