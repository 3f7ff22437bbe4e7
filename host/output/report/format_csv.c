#include "host/output/csv_field.h"
#include "host/output/report/formats.h"

#include <inttypes.h>

void format_csv(const struct report *report, FILE *out)
{
	SCOPED(table_deinit) struct table table;

	table_init(&table, &(struct table_request){ &report->keys, ALL_EVENTS, report->children });
	READ_EACH_INPUT (input, report->inputs)
		table_add(&table, input);
	table_finish(&table);
	fputs("samples,period,percent", out);
	for (size_t k = 0; k < report->keys.count; k++)
		fprintf(out, ",%s", report->keys.at[k]->name);
	fputs(report->children ? ",total_samples,total_percent\n" : "\n", out);
	for (size_t i = 0; i < table.rows->len; i++) {
		const struct row *row = table_row(&table, i);
		fprintf(out, "%" PRIu64 ",%" PRIu64 ",%.4f", row->counts.samples, row->counts.period,
			table_percent(&table, row->counts));
		for (size_t k = 0; k < report->keys.count; k++) {
			fputc(',', out);
			csv_write_field(out, row->values[k]);
		}
		if (report->children)
			fprintf(out, ",%" PRIu64 ",%.4f", row->total.samples,
				table_percent(&table, row->total));
		fputc('\n', out);
	}
}
