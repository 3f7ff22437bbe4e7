#include "host/output/csv_field.h"
#include "host/output/diff/diff_formats.h"

#include <inttypes.h>

void diff_csv(const struct report *report, FILE *out)
{
	SCOPED(comparison_deinit) struct profile_comparison comparison;

	comparison_init(&comparison, report->inputs, &report->keys, report->children);
	fputs("change,before_percent,after_percent,before_samples,after_samples", out);
	for (size_t k = 0; k < report->keys.count; k++)
		fprintf(out, ",%s", report->keys.at[k]->name);
	fputc('\n', out);
	for (size_t i = 0; i < comparison.changes->len; i++) {
		const struct change *change = comparison_at(&comparison, i);
		fprintf(out, "%.4f,%.4f,%.4f,%" PRIu64 ",%" PRIu64, change_size(change),
			change->percent[BEFORE], change->percent[AFTER], change->samples[BEFORE],
			change->samples[AFTER]);
		for (size_t k = 0; k < report->keys.count; k++) {
			fputc(',', out);
			csv_write_field(out, change->values[k]);
		}
		fputc('\n', out);
	}
}
