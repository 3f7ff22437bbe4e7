/* The names of a JIT's code, from all of one of the files in jit_formats.h. */
#pragma once

#include "host/symbols/jit_formats.h"
#include "host/symbols/symtab.h"

struct jit_map {
	struct symtab *symbols; /* By run-time address. */
	bool reuses_addresses; /* An address with two names gets neither. */
	size_t first_bad_line; /* Or 0. */
};

struct error *jit_map_read(int fd, struct jit_map *ret);
struct error *jit_map_read_dump(int fd, struct jit_map *ret);
