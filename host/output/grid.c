#include "host/output/grid.h"

#include "host/base/bytes.h"
#include "host/base/text.h"

enum {
	GUTTER = 2,
	NARROWEST = 6,
	LONGEST_PROSE = 100,
};

void grid_init(struct grid *grid)
{
	*grid = (struct grid){ .cells = g_ptr_array_new_with_free_func(g_free), .tints = g_byte_array_new() };
}

void grid_deinit(struct grid *grid)
{
	g_ptr_array_unref(grid->cells);
	g_byte_array_unref(grid->tints);
}

void grid_add_column(struct grid *grid, const char *heading, enum alignment alignment)
{
	grid->alignments[grid->column_count++] = alignment;
	g_ptr_array_add(grid->cells, g_strdup(heading));
	bytes_put_u8(grid->tints, TINT_BOLD);
}

void grid_add_cell(struct grid *grid, const char *format, ...)
{
	g_ptr_array_add(grid->cells, FORMAT_ARGUMENTS(format));
	bytes_put_u8(grid->tints, TINT_NONE);
}

void grid_tint(struct grid *grid, enum tint tint)
{
	grid->tints->data[grid->tints->len - 1] = tint;
}

/* Takes a column at a time from the widest text. The last column says the most, so it counts for less. */
static void shrink(const struct grid *grid, size_t *widths, size_t width)
{
	size_t total = GUTTER * (grid->column_count - 1);

	for (size_t column = 0; column < grid->column_count; column++) {
		widths[column] = MIN(widths[column], width);
		total += widths[column];
	}
	for (; total > width; total--) {
		size_t victim = 0, most = 0;
		for (size_t column = 0; column < grid->column_count; column++) {
			size_t claim = widths[column] * (column + 1 == grid->column_count ? 2 : 3);
			if (grid->alignments[column] == ALIGN_LEFT && widths[column] > NARROWEST &&
			    claim > most) {
				most = claim;
				victim = column;
			}
		}
		if (!most)
			return;
		widths[victim]--;
	}
}

void grid_write(const struct grid *grid, size_t width, FILE *out)
{
	size_t widths[MAX_GRID_COLUMNS] = { 0 };
	g_autoptr(GString) line = g_string_new(NULL);

	for (size_t i = 0; i < grid->cells->len; i++)
		widths[i % grid->column_count] =
			MAX(widths[i % grid->column_count], text_width(grid->cells->pdata[i]));
	if (width)
		shrink(grid, widths, width);
	for (size_t i = 0; i < grid->cells->len; i++) {
		size_t column = i % grid->column_count;
		g_autofree char *cell = text_shorten(grid->cells->pdata[i], widths[column]);
		int padding = (int)(widths[column] - MIN(text_width(cell), widths[column]));
		bool last = column + 1 == grid->column_count, right = grid->alignments[column] == ALIGN_RIGHT;
		g_autofree char *tinted =
			grid->colour && grid->tints->data[i] && *cell
				? g_strdup_printf("\033[%um%s\033[m", grid->tints->data[i], cell)
				: NULL;
		g_string_append_printf(line, "%*s%s%*s", right ? padding : 0, "", tinted ? tinted : cell,
				       last ? 0 : GUTTER + (right ? 0 : padding), "");
		if (last) {
			fprintf(out, "%s\n", g_strchomp(line->str));
			g_string_truncate(line, 0);
		}
	}
}

void paragraph_write(const char *lead, const char *text, size_t width, FILE *out)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	size_t indent = text_width(lead), used = indent;

	width = width ? MIN(width, LONGEST_PROSE) : SIZE_MAX;
	fputs(lead, out);
	for (char **word = words; *word; word++) {
		if (used > indent && used + 1 + text_width(*word) > width) {
			fprintf(out, "\n%*s", (int)indent, "");
			used = indent;
		}
		used += (size_t)fprintf(out, "%s", used > indent ? " " : "");
		/* Only a path is longer than a line, and it is broken wherever the line ends. */
		for (const char *at = *word; *at; at = g_utf8_next_char(at), used++) {
			if (used >= MAX(width, indent + NARROWEST)) {
				fprintf(out, "\n%*s", (int)indent, "");
				used = indent;
			}
			fwrite(at, 1, (size_t)(g_utf8_next_char(at) - at), out);
		}
	}
	fputc('\n', out);
}
