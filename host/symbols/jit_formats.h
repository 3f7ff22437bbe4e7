/* The two files in which JIT compilers list their code for perf: /tmp/perf-PID.map and jit-PID.dump. */
#pragma once

#include "host/base/cursor.h"
#include "host/symbols/text_lines.h"

struct jit_function {
	uint64_t start, end; /* They may be equal. */
	const char *name; /* It points into the file's bytes. */
	const uint8_t *code; /* Likewise. A map has none. */
};

/* Steps to a map's next START SIZE NAME. Other lines are skipped, since a name can hold a line break.
 * *@first_bad_line is set to the number of the first such, if it is 0. */
bool jit_map_next(struct text_lines *lines, struct jit_function *ret, size_t *first_bad_line);

/* @name has no directory. */
bool jit_dump_has_name(const char *name);

/* These take only whole records, and leave @dump as it was before one that is not. */
bool jit_dump_skip_header(struct cursor *dump);
/* A function that has moved comes again, with no name: nothing is known of its new place any more. */
bool jit_dump_next(struct cursor *dump, struct jit_function *ret);
