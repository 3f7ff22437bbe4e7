#include "host/symbols/dwarf/inlines.h"

#include <dwarf.h>
#include <stdbool.h>

#define NONE UINT32_MAX

enum {
	MAX_NESTING = 512
};

struct scope {
	Dwarf_Die die;
	uint32_t caller; /* The scope that it is inlined into, or NONE. */
};

struct range {
	uint64_t start, end;
	uint32_t scope;
	uint32_t around; /* The last range before it that reaches into it, or NONE. */
};

struct inlines {
	const struct split_unit *split;
	Dwarf_Files *files;
	GArray *scopes; /* A caller comes before what it calls. */
	GArray *ranges; /* By start, and then from the outermost. */
};

static struct range *range_at(const struct inlines *inlines, uint32_t index)
{
	return &g_array_index(inlines->ranges, struct range, index);
}

static uint32_t add_scope(struct inlines *inlines, Dwarf_Die *die, uint32_t caller)
{
	struct range range = { .scope = inlines->scopes->len };
	struct scope scope = { *die, caller };
	Dwarf_Addr base;

	g_array_append_val(inlines->scopes, scope);
	for (ptrdiff_t at = 0;
	     (at = split_unit_ranges(inlines->split, die, at, &base, &range.start, &range.end)) > 0;) {
		if (range.start < range.end)
			g_array_append_val(inlines->ranges, range);
	}
	return range.scope;
}

/* A function that the linker dropped is left at 0, where what is inlined into it would overlap real code. */
static bool was_dropped(const struct inlines *inlines, Dwarf_Die *function)
{
	Dwarf_Addr base, start, end;

	return split_unit_ranges(inlines->split, function, 0, &base, &start, &end) > 0 && start <= 1;
}

static void walk(struct inlines *inlines, Dwarf_Die *parent, uint32_t caller, int depth)
{
	Dwarf_Die die;

	for (int last = depth == MAX_NESTING || dwarf_child(parent, &die); !last;
	     last = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_inlined_subroutine)
			walk(inlines, &die, add_scope(inlines, &die, caller), depth + 1);
		else if (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration) &&
			 !was_dropped(inlines, &die))
			walk(inlines, &die, NONE, depth + 1);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
			 tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
			 tag == DW_TAG_union_type || tag == DW_TAG_module)
			walk(inlines, &die, caller, depth + 1);
	}
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->scope > b->scope) - (a->scope < b->scope);
}

/* From @index back, the first range that reaches beyond @address. */
static uint32_t reaching(const struct inlines *inlines, uint32_t index, uint64_t address)
{
	while (index != NONE && range_at(inlines, index)->end <= address)
		index = range_at(inlines, index)->around;
	return index;
}

struct inlines *inlines_create(Dwarf_Die *unit, struct split_unit *split)
{
	struct inlines *inlines = g_new0(struct inlines, 1);

	inlines->scopes = g_array_new(FALSE, FALSE, sizeof(struct scope));
	inlines->ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
	inlines->split = split;
	walk(inlines, split ? split_unit_root(split) : unit, NONE, 0);
	g_array_sort(inlines->ranges, compare_ranges);
	for (uint32_t i = 0; i < inlines->ranges->len; i++)
		range_at(inlines, i)->around = reaching(inlines, i - 1, range_at(inlines, i)->start);
	if (inlines->ranges->len)
		dwarf_getsrcfiles(unit, &inlines->files, NULL);
	return inlines;
}

void inlines_destroy(struct inlines *inlines)
{
	g_array_unref(inlines->scopes);
	g_array_unref(inlines->ranges);
	g_free(inlines);
}

static struct inlined_call describe(const struct inlines *inlines, Dwarf_Die *die)
{
	static const unsigned namings[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	struct inlined_call call = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;

	for (size_t i = 0; !call.function && i < G_N_ELEMENTS(namings); i++)
		call.function = dwarf_formstring(dwarf_attr_integrate(die, namings[i], &attribute));
	if (!dwarf_formudata(dwarf_attr(die, DW_AT_call_file, &attribute), &file) &&
	    !dwarf_formudata(dwarf_attr(die, DW_AT_call_line, &attribute), &line))
		call.caller =
			(struct source_line){ dwarf_filesrc(inlines->files, file, NULL, NULL), (int)line };
	return call;
}

void inlines_find(struct inlines *inlines, uint64_t address, GArray *calls)
{
	uint32_t after = 0;

	for (uint32_t high = inlines->ranges->len; after < high;) {
		uint32_t middle = after + (high - after) / 2;
		if (range_at(inlines, middle)->start <= address)
			after = middle + 1;
		else
			high = middle;
	}
	uint32_t innermost = reaching(inlines, after - 1, address);
	for (uint32_t index = innermost == NONE ? NONE : range_at(inlines, innermost)->scope;
	     index != NONE;) {
		struct scope *scope = &g_array_index(inlines->scopes, struct scope, index);
		struct inlined_call call = describe(inlines, &scope->die);
		g_array_append_val(calls, call);
		index = scope->caller;
	}
}
