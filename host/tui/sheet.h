/* A table of printable texts that can be sorted by any column and filtered. It owns its texts. */
#pragma once

#include "host/output/grid.h"

enum {
	MAX_SHEET_COLUMNS = 12
};

struct sheet_cell {
	char *text;
	double value; /* What a column of figures is sorted by. */
};

struct sheet {
	size_t column_count;
	struct sheet_column {
		const char *heading;
		enum alignment alignment;
	} columns[MAX_SHEET_COLUMNS];
	GArray *cells; /* Row after row. */
};

/* How a sheet is sorted and filtered. */
struct sheet_view {
	size_t sort_column;
	bool reversed; /* Figures are sorted from the largest, and texts from A, unless this is set. */
	const char *filter; /* Rows must have it in one of their texts, in either case. May be NULL. */
};

void sheet_init(struct sheet *sheet);
void sheet_deinit(struct sheet *sheet);

/* All columns come before the first cell. */
void sheet_add_column(struct sheet *sheet, const char *heading, enum alignment alignment);
void sheet_add_text(struct sheet *sheet, const char *text);
void sheet_add_figure(struct sheet *sheet, double value, const char *format, ...) G_GNUC_PRINTF(3, 4);

size_t sheet_row_count(const struct sheet *sheet);

/* The first cell of each row that is shown, in order. */
GPtrArray *sheet_select(const struct sheet *sheet, const struct sheet_view *view);

/* Writes a line of headings and one for each of @rows. With @view, the sort column is marked. */
void sheet_write(const struct sheet *sheet, const GPtrArray *rows, const struct sheet_view *view,
		 size_t width, FILE *out);
