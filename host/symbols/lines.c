#include "host/symbols/lines.h"

#include <elfutils/libdw.h>

struct unit_range {
	uint64_t start, end;
	Dwarf_Die unit;
};

/* libdw finds a unit by address only through .debug_aranges, which clang does not write. */
struct lines {
	Dwarf *dwarf;
	GArray *ranges;
};

static int compare_starts(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

static int compare_with_range(const void *address, const void *element)
{
	const struct unit_range *range = element;
	return (*(const uint64_t *)address >= range->end) - (*(const uint64_t *)address < range->start);
}

struct lines *lines_create(const struct elf_file *file)
{
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	struct unit_range range;
	Dwarf_Addr base;

	if (!dwarf)
		return NULL;
	struct lines *lines = g_new(struct lines, 1);
	*lines = (struct lines){ dwarf, g_array_new(FALSE, FALSE, sizeof(struct unit_range)) };
	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &range.unit, NULL);) {
		for (ptrdiff_t at = 0;
		     (at = dwarf_ranges(&range.unit, at, &base, &range.start, &range.end)) > 0;) {
			if (range.start) /* Code that the linker dropped is left at 0. */
				g_array_append_val(lines->ranges, range);
		}
	}
	g_array_sort(lines->ranges, compare_starts);
	return lines;
}

void lines_destroy(struct lines *lines)
{
	if (!lines)
		return;
	dwarf_end(lines->dwarf);
	g_array_unref(lines->ranges);
	g_free(lines);
}

const char *lines_find(const struct lines *lines, uint64_t address, int *ret_line)
{
	if (!lines || !lines->ranges->len)
		return NULL;
	struct unit_range *range = bsearch(&address, lines->ranges->data, lines->ranges->len, sizeof(*range),
					   compare_with_range);
	Dwarf_Line *line = range ? dwarf_getsrc_die(&range->unit, address) : NULL;
	return line && !dwarf_lineno(line, ret_line) ? dwarf_linesrc(line, NULL, NULL) : NULL;
}
