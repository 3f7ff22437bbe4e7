/*
 * The part of a compilation unit that -gsplit-dwarf leaves outside the program, in a .dwo file or a .dwp
 * package. libdw would open whatever path the program names, and reads packages only from 0.191. So it is
 * given one unit's sections, as if they were a file of their own. The unit borrows them.
 */
#pragma once

#include "host/symbols/elf_file.h"

#include <elfutils/libdw.h>

struct split_unit;

/* The unit in @split that belongs to @skeleton, of @program; or NULL. Both files' sections are unpacked. */
struct split_unit *split_unit_create(const struct elf_file *program, Dwarf_Die *skeleton,
				     const struct elf_file *split);
void split_unit_destroy(struct split_unit *unit); /* Accepts NULL. */
DEFINE_RELEASE(split_unit)

Dwarf_Die *split_unit_root(struct split_unit *unit);
/* dwarf_ranges() for a DIE of @unit, or of an ordinary unit if that is NULL. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at, Dwarf_Addr *base,
			    Dwarf_Addr *start, Dwarf_Addr *end);
