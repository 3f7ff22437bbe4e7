/* Which functions are inlined at each address of one compilation unit. It borrows the unit's DWARF. */
#pragma once

#include "host/symbols/dwarf/split_unit.h"

struct source_line {
	const char *path; /* NULL if it is not known. */
	int number;
};

struct inlined_call {
	const char *function; /* Mangled where DWARF has that form. NULL if it has no name. */
	struct source_line caller; /* Where it was called. */
};

struct inlines;

/* Walks the unit once. libdw's own search would do so for every address.
 * @split is the rest of a unit that is a skeleton, or NULL. */
struct inlines *inlines_create(Dwarf_Die *unit, struct split_unit *split);
void inlines_destroy(struct inlines *inlines);

/* Appends a struct inlined_call for each, from the innermost. */
void inlines_find(struct inlines *inlines, uint64_t address, GArray *calls);
