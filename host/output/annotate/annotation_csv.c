#include "host/output/annotate/annotation_formats.h"
#include "host/output/csv_field.h"

#include <inttypes.h>

static void write_text(const char *text, FILE *out)
{
	fputc(',', out);
	csv_write_field(out, text ? text : "");
}

static char *list_exits(const struct annotated_row *row)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < row->exit_kinds; i++) {
		const struct hot_spot *kind = &row->exits[i];
		g_string_append_printf(text, "%s%s", i ? "|" : "", kind->reason);
		if (!g_str_equal(kind->detail, NO_VALUE))
			g_string_append_printf(text, " %s", kind->detail);
		g_string_append_printf(text, "=%" PRIu64, kind->tally.exits);
	}
	return g_string_free(text, FALSE);
}

static void write_row(const struct annotation *annotation, const struct annotated_row *row, FILE *out)
{
	const struct hot_function *function = annotation->function;
	g_autofree char *bytes = annotation_bytes(annotation, row),
			*instruction = annotation_instruction(row), *exits = list_exits(row);

	fprintf(out, "%" PRIu64 ",%" PRIu64 ",%.2f,%" PRIu64 ",%.2f,%" PRIu64, row->tally.samples,
		row->tally.period, tally_percent(row->tally, function->tally), row->tally.exits,
		tally_exit_percent(row->tally, function->tally), row->tally.exit_ns);
	write_text(function->frame->machine->label, out);
	write_text(function->frame->dso, out);
	write_text(function->frame->symbol, out);
	fprintf(out, ",0x%" PRIx64 ",%" PRIu64, annotation->code.address + row->offset, row->offset);
	write_text(bytes, out);
	write_text(exits, out);
	write_text(row->target, out);
	write_text(row->line ? row->line->path : NULL, out);
	fputc(',', out);
	if (row->line)
		fprintf(out, "%d", row->line->number);
	write_text(row->inlined, out);
	write_text(instruction, out);
	write_text(row->line ? row->line->text : NULL, out);
	fputc('\n', out);
}

void annotate_csv(const struct annotate_report *report, FILE *out)
{
	fputs("samples,period,percent,exits,exit_percent,exit_ns,machine,dso,symbol,address,offset,bytes,"
	      "reasons,target,file,line,inlined,instruction,source\n",
	      out);
	for (size_t i = 0; i < report->functions->len; i++) {
		SCOPED(annotation_deinit) struct annotation annotation;
		annotation_init(&annotation, &report->annotator, report->functions->pdata[i]);
		const struct frame *frame = annotation.function->frame;
		for (size_t row = 0; row < annotation.rows->len; row++)
			write_row(&annotation, annotation_row(&annotation, row), out);
		for (size_t note = 0; note < annotation.notes->len; note++)
			warnings_add(report->warnings, "%s: %s: %s", frame->machine->label, frame->symbol,
				     (const char *)annotation.notes->pdata[note]);
	}
}
