#include "host/base/text.h"
#include "host/output/annotate/annotation_formats.h"
#include "host/output/grid.h"

#include <inttypes.h>

enum {
	MOST_LINES = 8,
	MOST_EXIT_KINDS = 4,
	MOST_BYTES_WIDTH = 3 * LONGEST_INSTRUCTION - 1,
	MNEMONIC_WIDTH = 7,
};

struct text_page {
	const struct annotate_report *report;
	const struct annotation *annotation;
	struct code_tally whole;
	struct grid grid;
};

static bool is_counted(struct code_tally tally)
{
	return tally.samples || tally.exits;
}

static void page_init(struct text_page *page, const struct annotate_report *report,
		      const struct annotation *annotation)
{
	*page = (struct text_page){ report, annotation, annotation->function->tally };
	grid_init(&page->grid);
	page->grid.colour = report->colour;
	if (page->whole.samples) {
		grid_add_column(&page->grid, "Share", ALIGN_RIGHT);
		grid_add_column(&page->grid, "Samples", ALIGN_RIGHT);
	}
	if (page->whole.exits) {
		grid_add_column(&page->grid, "Share", ALIGN_RIGHT);
		grid_add_column(&page->grid, "Exits", ALIGN_RIGHT);
	}
}

static void page_finish(struct text_page *page, FILE *out)
{
	fputc('\n', out);
	grid_write(&page->grid, page->report->columns, out);
	grid_deinit(&page->grid);
}

static void add_blanks(struct grid *grid, size_t count)
{
	while (count--)
		grid_add_cell(grid, "%s", "");
}

static void add_count(struct grid *grid, uint64_t count, double percent)
{
	if (!count) {
		add_blanks(grid, 2);
		return;
	}
	grid_add_cell(grid, "%.2f%%", percent);
	grid_tint(grid, tint_of_share(percent));
	grid_add_cell(grid, "%" PRIu64, count);
}

static void add_figures(struct text_page *page, struct code_tally tally)
{
	if (page->whole.samples)
		add_count(&page->grid, tally.samples, tally_percent(tally, page->whole));
	if (page->whole.exits)
		add_count(&page->grid, tally.exits, tally_exit_percent(tally, page->whole));
}

static const char *unindented(const char *text)
{
	return text ? text + strspn(text, " ") : "";
}

static void write_lines(const struct annotate_report *report, const struct annotation *annotation, FILE *out)
{
	struct text_page page;

	page_init(&page, report, annotation);
	grid_add_column(&page.grid, "Line", ALIGN_LEFT);
	grid_add_column(&page.grid, "Source", ALIGN_LEFT);
	for (size_t i = 0; i < MIN(annotation->lines->len, MOST_LINES); i++) {
		const struct annotated_line *line = annotation->lines->pdata[i];
		if (!is_counted(line->tally))
			break;
		add_figures(&page, line->tally);
		grid_add_cell(&page.grid, "%s:%d", line->name, line->number);
		grid_add_cell(&page.grid, "%s", unindented(line->text));
	}
	page_finish(&page, out);
}

/* A row with nothing but its last column. */
G_GNUC_PRINTF(3, 4) static void add_remark(struct text_page *page, enum tint tint, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	add_blanks(&page->grid, page->grid.column_count - 1);
	grid_add_cell(&page->grid, "%s", text);
	grid_tint(&page->grid, tint);
}

static void add_source(struct text_page *page, const struct annotated_row *row)
{
	add_remark(page, TINT_GREEN, "%s:%d%s%s  %s", row->line->name, row->line->number,
		   row->inlined ? " in " : "", row->inlined ? row->inlined : "", unindented(row->line->text));
}

static void add_exits(struct text_page *page, const struct annotated_row *row)
{
	size_t shown = row->exit_kinds > MOST_EXIT_KINDS ? MOST_EXIT_KINDS - 1 : row->exit_kinds;

	for (size_t i = 0; i < shown; i++) {
		const struct hot_spot *kind = &row->exits[i];
		g_autoptr(GString) text = g_string_new(kind->reason);
		if (!g_str_equal(kind->detail, NO_VALUE))
			g_string_append_printf(text, " %s", kind->detail);
		g_string_append_printf(text, ": %" PRIu64 " exit%s", kind->tally.exits,
				       text_plural(kind->tally.exits));
		if (kind->tally.timed_exits)
			g_string_append_printf(
				text, ", mean %s",
				text_duration(kind->tally.exit_ns / kind->tally.timed_exits).text);
		add_remark(page, TINT_YELLOW, "    ^ %s", text->str);
	}
	if (shown < row->exit_kinds)
		add_remark(page, TINT_YELLOW, "    ^ %zu more kinds of exit", row->exit_kinds - shown);
}

/* A branch to another function shows that function's name in place of the address, to save width. */
static char *describe_instruction(const struct annotation *annotation, const struct annotated_row *row)
{
	const struct instruction *instruction = &row->instruction;
	uint64_t offset = instruction->target - annotation->code.address;
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%-*s %s", MNEMONIC_WIDTH, instruction->mnemonic, instruction->operands);
	if (instruction->is_branch && offset < annotation->code.size) {
		g_string_append_printf(text, " <+0x%" PRIx64 ">", offset);
	} else if (instruction->is_branch && row->target) {
		g_string_truncate(text, (size_t)(strrchr(text->str, ' ') - text->str));
		g_string_append_printf(text, " <%s>", row->target);
	} else if (row->target) {
		g_string_append_printf(text, "  <%s>", row->target);
	}
	return g_string_free(text, FALSE);
}

static void add_row(struct text_page *page, const struct annotated_row *row)
{
	const struct annotation *annotation = page->annotation;
	g_autofree char *all_bytes = annotation_bytes(annotation, row),
			*bytes = text_shorten(all_bytes, MOST_BYTES_WIDTH);
	g_autofree char *text =
		row->instruction.mnemonic ? describe_instruction(annotation, row)
		: row->size		  ? g_strdup_printf("(not decoded: %s)", bytes)
					  : g_strdup_printf("(+0x%" PRIx64 "%s)", row->offset,
						    annotation->code.origin ? ", where no known instruction starts"
										    : "");

	add_figures(page, row->tally);
	grid_add_cell(&page->grid, "%" PRIx64, annotation->code.address + row->offset);
	if (page->report->shows_bytes)
		grid_add_cell(&page->grid, "%s", bytes);
	grid_add_cell(&page->grid, "  %s", text);
	add_exits(page, row);
}

/* For each row, whether it is within @context rows of one that has a count. */
static bool *choose_rows(const struct annotation *annotation, size_t context)
{
	size_t count = annotation->rows->len;
	bool *shown = g_new0(bool, count);

	context = MIN(context, count);
	for (size_t i = 0, done = 0; i < count; i++) {
		if (!is_counted(annotation_row(annotation, i)->tally))
			continue;
		for (done = MAX(done, i - MIN(i, context)); done < MIN(count, i + context + 1); done++)
			shown[done] = true;
	}
	return shown;
}

static void write_rows(const struct annotate_report *report, const struct annotation *annotation, FILE *out)
{
	g_autofree bool *shown = choose_rows(annotation, report->context);
	const struct annotated_row *previous = NULL;
	struct text_page page;

	page_init(&page, report, annotation);
	grid_add_column(&page.grid, "Address", ALIGN_RIGHT);
	if (report->shows_bytes)
		grid_add_column(&page.grid, "Bytes", ALIGN_LEFT);
	grid_add_column(&page.grid, annotation->code.origin ? "Code" : "Offset", ALIGN_LEFT);
	for (size_t i = 0; i < annotation->rows->len; i++) {
		const struct annotated_row *row = annotation_row(annotation, i);
		if (!shown[i] && (!i || shown[i - 1]))
			add_remark(&page, TINT_FAINT, "  ...");
		if (!shown[i])
			continue;
		if (row->line &&
		    (!previous || previous->line != row->line || previous->inlined != row->inlined))
			add_source(&page, row);
		else if (!row->line && previous && previous->line)
			add_remark(&page, TINT_GREEN, "(no line)");
		add_row(&page, row);
		previous = row;
	}
	page_finish(&page, out);
}

static void write_heading(const struct annotate_report *report, const struct annotation *annotation,
			  FILE *out)
{
	static const char *const origins[] = {
		[CODE_SAVED] = "the kernel's memory, at the end of the recording",
		[CODE_KCORE] = "/proc/kcore",
		[CODE_IMAGE] = "the kernel's image",
	};
	const struct frame *frame = annotation->function->frame;
	struct code_tally tally = annotation->function->tally;
	g_autofree char *title =
		g_strdup_printf("%s in %s, on %s", frame->symbol, frame->dso, frame->machine->label);
	g_autoptr(GString) text = g_string_new(NULL);

	fputs(report->colour ? "\033[1m" : "", out);
	paragraph_write("", title, report->columns, out);
	fputs(report->colour ? "\033[m" : "", out);
	if (tally.samples)
		g_string_append_printf(text, "%" PRIu64 " sample%s, %.2f%% of %s. ", tally.samples,
				       text_plural(tally.samples), tally_percent(tally, report->total),
				       report->event);
	if (tally.exits)
		g_string_append_printf(text, "%" PRIu64 " exit%s, %.2f%% of those that guests caused. ",
				       tally.exits, text_plural(tally.exits),
				       tally_exit_percent(tally, report->total));
	if (annotation->code.origin)
		g_string_append_printf(text, "The code is from %s.",
				       annotation->code.origin == CODE_FILE ? frame->path
				       : frame->is_in_dso		    ? "the recording"
							  : origins[annotation->code.origin]);
	paragraph_write("", g_strchomp(text->str), report->columns, out);
	for (size_t i = 0; i < annotation->notes->len; i++) {
		g_string_printf(text, "%s.", (const char *)annotation->notes->pdata[i]);
		paragraph_write("", text->str, report->columns, out);
	}
}

void annotate_text(const struct annotate_report *report, FILE *out)
{
	for (size_t i = 0; i < report->functions->len; i++) {
		SCOPED(annotation_deinit) struct annotation annotation;
		annotation_init(&annotation, &report->annotator, report->functions->pdata[i]);
		fputs(i ? "\n" : "", out);
		write_heading(report, &annotation, out);
		if (annotation.lines->len &&
		    is_counted(((const struct annotated_line *)annotation.lines->pdata[0])->tally))
			write_lines(report, &annotation, out);
		write_rows(report, &annotation, out);
	}
}
