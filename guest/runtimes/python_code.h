/* Reads the code objects that captured Python frames point to, for their functions, files and lines. */
#pragma once

#include "guest/runtimes/python_process.h"
#include "guest/runtimes/runtime_names.h"

/* It remembers them. */
struct python_codes;

struct python_codes *python_codes_create(struct runtime_names *names);
void python_codes_destroy(struct python_codes *codes);

/* The frame's address among RUNTIME_ADDRESSES. CONTEXT_CUT if its code has gone, and 0 if Python itself would
 * not show it. */
uint64_t python_codes_name(struct python_codes *codes, const struct address_space *space,
			   const struct python_layout *layout, const struct python_frame *frame);

/* The line of the instruction that is @index code units in, by a co_linetable. 0 if it has none. */
int64_t python_line(struct cursor table, int64_t first_line, uint64_t index);
