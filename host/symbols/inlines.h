/* Which functions are inlined at each address of one compilation unit. It borrows the unit's DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

struct source_line {
	const char *path; /* NULL if it is not known. */
	int number;
};

struct inlined_call {
	const char *function; /* Mangled where DWARF has that form. NULL if it has no name. */
	struct source_line caller; /* Where it was called. */
};

struct inlines;

/* Walks the unit once. libdw's own search would do so for every address. */
struct inlines *inlines_create(Dwarf_Die *unit);
void inlines_destroy(struct inlines *inlines);

/* Appends a struct inlined_call for each, from the innermost. */
void inlines_find(struct inlines *inlines, uint64_t address, GArray *calls);
