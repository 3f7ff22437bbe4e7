#include "host/tui/sheet.h"

#include "host/base/scoped.h"
#include "host/base/text.h"

struct order {
	const struct sheet *sheet;
	const struct sheet_view *view;
};

static void cell_clear(void *pointer)
{
	g_free(((struct sheet_cell *)pointer)->text);
}

void sheet_init(struct sheet *sheet)
{
	*sheet = (struct sheet){ .cells = g_array_new(FALSE, FALSE, sizeof(struct sheet_cell)) };
	g_array_set_clear_func(sheet->cells, cell_clear);
}

void sheet_deinit(struct sheet *sheet)
{
	g_array_unref(sheet->cells);
}

void sheet_add_column(struct sheet *sheet, const char *heading, enum alignment alignment)
{
	sheet->columns[sheet->column_count++] = (struct sheet_column){ heading, alignment };
}

void sheet_add_text(struct sheet *sheet, const char *text)
{
	g_array_append_vals(sheet->cells, &(struct sheet_cell){ g_strdup(text) }, 1);
}

void sheet_add_figure(struct sheet *sheet, double value, const char *format, ...)
{
	g_array_append_vals(sheet->cells, &(struct sheet_cell){ FORMAT_ARGUMENTS(format), value }, 1);
}

size_t sheet_row_count(const struct sheet *sheet)
{
	return sheet->cells->len / sheet->column_count;
}

static bool passes(const struct sheet *sheet, const struct sheet_cell *row, const char *filter)
{
	for (size_t column = 0; filter && column < sheet->column_count; column++) {
		if (sheet->columns[column].alignment == ALIGN_LEFT && strcasestr(row[column].text, filter))
			return true;
	}
	return !filter;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct order *order = context;
	size_t column = order->view->sort_column;
	const struct sheet_cell *a = *(struct sheet_cell *const *)left + column,
				*b = *(struct sheet_cell *const *)right + column;
	int result = order->sheet->columns[column].alignment == ALIGN_LEFT
			     ? strverscmp(a->text, b->text)
			     : (a->value < b->value) - (a->value > b->value);

	return order->view->reversed ? -result : result;
}

GPtrArray *sheet_select(const struct sheet *sheet, const struct sheet_view *view)
{
	GPtrArray *rows = g_ptr_array_new();

	for (size_t i = 0; i < sheet->cells->len; i += sheet->column_count) {
		struct sheet_cell *row = &g_array_index(sheet->cells, struct sheet_cell, i);
		if (passes(sheet, row, view->filter))
			g_ptr_array_add(rows, row);
	}
	g_ptr_array_sort_with_data(rows, compare_rows, &(struct order){ sheet, view });
	return rows;
}

void sheet_write(const struct sheet *sheet, const GPtrArray *rows, const struct sheet_view *view,
		 size_t width, FILE *out)
{
	SCOPED(grid_deinit) struct grid grid;

	grid_init(&grid);
	for (size_t column = 0; column < sheet->column_count; column++) {
		g_autofree char *heading = g_strconcat(sheet->columns[column].heading,
						       view && view->sort_column == column ? "*" : "", NULL);
		grid_add_column(&grid, heading, sheet->columns[column].alignment);
	}
	for (size_t i = 0; i < rows->len; i++) {
		for (size_t column = 0; column < sheet->column_count; column++)
			grid_add_cell(&grid, "%s", ((const struct sheet_cell *)rows->pdata[i])[column].text);
	}
	grid_write(&grid, width, out);
}
