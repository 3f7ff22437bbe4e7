/* Finds CPython's main interpreter in a process, by the shape of its data. It needs no file and no symbol. */
#pragma once

#include "guest/capture/python_capture.h"
#include "guest/unwind/address_space.h"

#define PYTHON_VERSIONS "CPython 3.11 to 3.15 with the GIL"

struct python_layout {
	unsigned minor;
	uint8_t threads_head; /* In PyInterpreterState. From 3.13 on the process tells it. */
	uint8_t first_line, instructions; /* In a code object. */
	struct python_offsets offsets;
};

struct python_place {
	const struct python_layout *layout;
	uint64_t threads; /* The head of the list of threads, from where the file's first byte would be
			     mapped. */
};

bool python_may_be_in(const struct guest_file *file);
/* Fails also while the interpreter is starting. */
bool python_locate(const struct address_space *space, const struct code_map *map, struct python_place *ret);
