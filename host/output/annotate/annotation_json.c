#include "host/output/annotate/annotation_formats.h"
#include "host/output/json_values.h"

#include <inttypes.h>

/* Addresses are texts, since a kernel's do not fit the numbers of most readers. */
static json_t *address_value(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

static json_t *with_figures(json_t *object, struct code_tally input, struct code_tally whole)
{
	json_object_update_new(
		object, json_pack("{so so sf so sf so}", "samples", json_count(input.samples), "period",
				  json_count(input.period), "percent", tally_percent(input, whole), "exits",
				  json_count(input.exits), "exit_percent", tally_exit_percent(input, whole),
				  "exit_ns", json_count(input.exit_ns)));
	return object;
}

static json_t *reasons_value(const struct annotated_row *row)
{
	json_t *reasons = json_array();

	for (size_t i = 0; i < row->exit_kinds; i++) {
		const struct hot_spot *kind = &row->exits[i];
		json_array_append_new(reasons,
				      json_pack("{ss ss? so so}", "reason", kind->reason, "detail",
						g_str_equal(kind->detail, NO_VALUE) ? NULL : kind->detail,
						"exits", json_count(kind->tally.exits), "exit_ns",
						json_count(kind->tally.exit_ns)));
	}
	return reasons;
}

static json_t *row_value(const struct annotation *annotation, const struct annotated_row *row)
{
	g_autofree char *bytes = annotation_bytes(annotation, row),
			*instruction = annotation_instruction(row);
	json_t *object =
		json_pack("{so so ss? ss? ss? ss? so ss? so}", "address",
			  address_value(annotation->code.address + row->offset), "offset",
			  json_count(row->offset), "bytes", *bytes ? bytes : NULL, "instruction", instruction,
			  "target", row->target, "file", row->line ? row->line->path : NULL, "line",
			  row->line ? json_integer(row->line->number) : json_null(), "inlined", row->inlined,
			  "reasons", reasons_value(row));

	return with_figures(object, row->tally, annotation->function->tally);
}

static json_t *line_value(const struct annotation *annotation, const struct annotated_line *line)
{
	return with_figures(
		json_pack("{ss si ss?}", "file", line->path, "line", line->number, "source", line->text),
		line->tally, annotation->function->tally);
}

static json_t *function_value(const struct annotate_report *report, const struct hot_function *function)
{
	static const char *const origins[] = { [CODE_SAVED] = "recording",
					       [CODE_KCORE] = "kcore",
					       [CODE_IMAGE] = "image",
					       [CODE_FILE] = "file" };
	const struct frame *frame = function->frame;
	json_t *notes = json_array(), *lines = json_array(), *rows = json_array();
	SCOPED(annotation_deinit) struct annotation annotation;

	annotation_init(&annotation, &report->annotator, function);
	for (size_t i = 0; i < annotation.notes->len; i++)
		json_array_append_new(notes, json_string(annotation.notes->pdata[i]));
	for (size_t i = 0; i < annotation.lines->len; i++)
		json_array_append_new(lines, line_value(&annotation, annotation.lines->pdata[i]));
	for (size_t i = 0; i < annotation.rows->len; i++)
		json_array_append_new(rows, row_value(&annotation, annotation_row(&annotation, i)));
	json_t *object = json_pack("{ss ss ss ss ss so ss?}", "machine", frame->machine->label, "mode",
				   mode_name(frame->mode), "dso", frame->dso, "path", frame->path, "symbol",
				   frame->symbol, "address", address_value(annotation.code.address), "code",
				   origins[annotation.code.origin]);
	json_object_update_new(with_figures(object, function->tally, report->total),
			       json_pack("{so so so}", "notes", notes, "lines", lines, "instructions", rows));
	return object;
}

void annotate_json(const struct annotate_report *report, FILE *out)
{
	json_t *functions = json_array();

	for (size_t i = 0; i < report->functions->len; i++)
		json_array_append_new(functions, function_value(report, report->functions->pdata[i]));
	json_write_document(json_pack("{ss? so so so so}", "event", report->event, "samples",
				      json_count(report->total.samples), "period",
				      json_count(report->total.period), "exits",
				      json_count(report->total.exits), "functions", functions),
			    out);
}
