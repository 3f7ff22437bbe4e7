#include "host/symbols/dwarf/lines.h"

#include "host/symbols/dwarf/debug_sections.h"
#include "host/symbols/dwarf/split_files.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

struct unit_range {
	uint64_t start, end;
	Dwarf_Die unit;
};

/* libdw finds a unit by address only through .debug_aranges, which clang does not write. */
struct lines {
	Dwarf *dwarf, *shared;
	const struct go_table *go;
	struct split_files *split;
	GArray *ranges;
	GHashTable *inlines; /* By unit, for those that have been asked. */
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

static Dwarf *open_dwarf(const struct elf_file *file, const struct warnings *warnings, const char *path)
{
	SCOPED(error_release) struct error *err = debug_sections_unpack(file);

	if (err && warnings)
		warnings_add(warnings, "%s has no source lines: %s", path ? path : "a program",
			     error_message(err));
	return err ? NULL : dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

struct lines *lines_create(const struct elf_file *file, const struct elf_file *shared,
			   const struct go_table *go, const struct search_path *search_path, const char *path)
{
	Dwarf *dwarf = open_dwarf(file, search_path->warnings, path);
	struct unit_range range;
	Dwarf_Addr base;

	if (!dwarf && !go)
		return NULL;
	struct lines *lines = g_new(struct lines, 1);
	*lines = (struct lines){
		.dwarf = dwarf,
		.go = go,
		.shared = shared ? open_dwarf(shared, search_path->warnings, path) : NULL,
		.split = split_files_create(search_path, path, file),
		.ranges = g_array_new(FALSE, FALSE, sizeof(struct unit_range)),
		.inlines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)inlines_destroy),
	};
	if (!dwarf || (shared && !lines->shared))
		return lines;
	if (shared)
		dwarf_setalt(dwarf, lines->shared);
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
	split_files_destroy(lines->split);
	dwarf_end(lines->dwarf);
	dwarf_end(lines->shared);
	g_hash_table_unref(lines->inlines);
	g_array_unref(lines->ranges);
	g_free(lines);
}

static Dwarf_Die *unit_at(const struct lines *lines, uint64_t address)
{
	if (!lines || !lines->ranges->len)
		return NULL;
	struct unit_range *range = bsearch(&address, lines->ranges->data, lines->ranges->len, sizeof(*range),
					   compare_with_range);
	return range ? &range->unit : NULL;
}

struct source_line lines_find(const struct lines *lines, uint64_t address)
{
	Dwarf_Die *unit = unit_at(lines, address);
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address) : NULL;
	struct source_line found = { 0 };

	if (lines && !unit)
		return go_table_line(lines->go, address);
	if (line && !dwarf_lineno(line, &found.number))
		found.path = dwarf_linesrc(line, NULL, NULL);
	return found;
}

char *lines_full_path(const struct lines *lines, uint64_t address, const char *path)
{
	Dwarf_Die *unit = unit_at(lines, address);
	const char *directory =
		unit ? dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &(Dwarf_Attribute){ 0 })) : NULL;

	return *path == '/' || !directory || g_str_has_prefix(path, directory)
		       ? g_strdup(path)
		       : g_build_filename(directory, path, NULL);
}

Dwarf *lines_dwarf(const struct lines *lines)
{
	return lines ? lines->dwarf : NULL;
}

void lines_find_inlined(struct lines *lines, uint64_t address, GArray *calls)
{
	Dwarf_Die *unit = unit_at(lines, address);

	if (lines && !unit)
		go_table_find_inlined(lines->go, address, calls);
	if (!unit)
		return;
	if (!g_hash_table_contains(lines->inlines, unit->cu))
		g_hash_table_insert(lines->inlines, unit->cu,
				    inlines_create(unit, split_files_find(lines->split, unit)));
	inlines_find(g_hash_table_lookup(lines->inlines, unit->cu), address, calls);
}
