#include "host/output/csv_field.h"
#include "host/output/stat/stat.h"

#include <inttypes.h>

static void write_listed(const struct stat_report *report, FILE *out)
{
	static const char *const keys[] = { "vm", "vcpu", "reason", "detail", "symbol", "srcline" };

	fputs("time_ns,duration_ns,vm,vcpu,reason,detail,symbol,srcline,fault\n", out);
	for (size_t i = 0; i < report->profile->listed->len; i++) {
		const struct exit *exit = &g_array_index(report->profile->listed, struct exit, i);
		g_autofree char *fault = fault_describe(&exit->fault);
		fprintf(out, "%" PRIu64 ",", exit->time_ns);
		if (exit->duration_ns != NO_DURATION)
			fprintf(out, "%" PRIu64, exit->duration_ns);
		for (size_t k = 0; k < G_N_ELEMENTS(keys); k++) {
			fputc(',', out);
			csv_write_field(out, key_find(keys[k])->value(report->pipeline, &exit->at));
		}
		fputc(',', out);
		csv_write_field(out, fault ? fault : NO_VALUE);
		fputc('\n', out);
	}
}

static void write_rows(const struct stat_report *report, FILE *out)
{
	SCOPED(exit_table_deinit) struct exit_table table;

	exit_table_init(&table, report->pipeline, report->profile,
			&(struct exit_request){ &report->keys, ALL_EXITS, report->ranking });
	fputs("count,total_ns,mean_ns,p50_ns,p99_ns,max_ns", out);
	for (size_t k = 0; k < report->keys.count; k++)
		fprintf(out, ",%s", report->keys.at[k]->name);
	fputc('\n', out);
	for (size_t i = 0; i < table.rows->len; i++) {
		const struct exit_row *row = exit_table_row(&table, i);
		fprintf(out, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64,
			row->figures.count, row->figures.total_ns, exit_figures_mean(row->figures),
			row->p50_ns, row->p99_ns, row->figures.max_ns);
		for (size_t k = 0; k < report->keys.count; k++) {
			fputc(',', out);
			csv_write_field(out, row->values[k]);
		}
		fputc('\n', out);
	}
}

void stat_csv(const struct stat_report *report, FILE *out)
{
	(report->profile->last ? write_listed : write_rows)(report, out);
}
