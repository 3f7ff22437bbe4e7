/* Lays printable text out for a terminal: in columns, or as a wrapped paragraph. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum {
	MAX_GRID_COLUMNS = 64
};

enum alignment {
	ALIGN_LEFT, /* Text, which may be shortened to fit. */
	ALIGN_RIGHT, /* Figures, which never are. */
};

/* A terminal's own numbers for them. */
enum tint {
	TINT_NONE = 0,
	TINT_BOLD = 1,
	TINT_FAINT = 2,
	TINT_RED = 31,
	TINT_GREEN = 32,
	TINT_YELLOW = 33,
};

static inline enum tint tint_of_share(double percent)
{
	return percent >= 5 ? TINT_RED : percent >= 0.5 ? TINT_YELLOW : TINT_NONE;
}

struct grid {
	size_t column_count;
	enum alignment alignments[MAX_GRID_COLUMNS];
	GPtrArray *cells; /* Row after row, the headings first. */
	GByteArray *tints; /* Of each cell. */
	bool colour; /* Without it the tints are left out. */
};

void grid_init(struct grid *grid);
void grid_deinit(struct grid *grid);

/* All columns come before the first cell. */
void grid_add_column(struct grid *grid, const char *heading, enum alignment alignment);
void grid_add_cell(struct grid *grid, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Of the last cell. */
void grid_tint(struct grid *grid, enum tint tint);

/* Fits @width, unless that is 0. */
void grid_write(const struct grid *grid, size_t width, FILE *out);

/* Breaks @text at spaces to fit @width, and indents the later lines as far as @lead reaches. */
void paragraph_write(const char *lead, const char *text, size_t width, FILE *out);
