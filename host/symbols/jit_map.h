/* The /tmp/perf-PID.map in which a JIT compiler lists its code: a start, a size and a name on each line. */
#pragma once

#include "host/symbols/symtab.h"

#include <stdbool.h>

struct jit_map {
	struct symtab *symbols; /* By run-time address. */
	bool reuses_addresses; /* The file has no times, so an address with two names gets neither. */
	size_t first_bad_line; /* Such lines are skipped, since a name can hold a line break. 0 if there is
				  none. */
};

struct error *jit_map_read(int fd, struct jit_map *ret);
