/* Lays printable text out for a terminal: in columns, or as a wrapped paragraph. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum {
	MAX_GRID_COLUMNS = 32
};

enum alignment {
	ALIGN_LEFT, /* Text, which may be shortened to fit. */
	ALIGN_RIGHT, /* Figures, which never are. */
};

struct grid {
	size_t column_count;
	enum alignment alignments[MAX_GRID_COLUMNS];
	GPtrArray *cells; /* Row after row, the headings first. */
};

void grid_init(struct grid *grid);
void grid_deinit(struct grid *grid);

/* All columns come before the first cell. */
void grid_add_column(struct grid *grid, const char *heading, enum alignment alignment);
void grid_add_cell(struct grid *grid, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Fits @width, unless that is 0. */
void grid_write(const struct grid *grid, size_t width, FILE *out);

/* Breaks @text at spaces to fit @width, and indents the later lines as far as @lead reaches. */
void paragraph_write(const char *lead, const char *text, size_t width, FILE *out);
