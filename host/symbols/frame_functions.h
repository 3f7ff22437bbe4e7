/* Where a file's functions start and end, by its .eh_frame and Go's table. A stripped file still has those.
 */
#pragma once

#include "host/symbols/elf_file.h"

struct frame_function {
	uint64_t start, end; /* Link-time addresses. */
};

/* Of struct frame_function, ascending. It is empty for a file with neither. */
GArray *frame_functions_read(const struct elf_file *file);

/* The one that covers @address, or NULL. */
const struct frame_function *frame_functions_find(const GArray *functions, uint64_t address);
