/* A program's or a library's functions, and the ways in which each can be entered, by the file's own bytes.
 */
#pragma once

#include "host/symbols/frame_functions.h"

enum function_use {
	USE_CALLED = 1, /* The file has a direct call to it. */
	USE_POINTED_TO = 2, /* A pointer may lead to it, or to a function that jumps to it. */
};

struct program_code {
	const struct elf_file *file; /* Borrowed. */
	GArray *functions; /* struct frame_function */
	uint8_t *uses; /* For each of them. */
	/* .got and .got.plt, whose words the program never changes. */
	struct frame_function offset_tables[2];
	struct frame_function stubs; /* The sections of the PLT. */
	GHashTable *slots; /* See plt.h. */
};

/* It searches the whole file once. Bytes are not decoded, so it may find uses that are none, but misses none.
 */
struct program_code *program_code_create(const struct elf_file *file);
void program_code_destroy(struct program_code *code);

static inline unsigned program_code_uses(const struct program_code *code,
					 const struct frame_function *function)
{
	return code->uses[function - (const struct frame_function *)code->functions->data];
}

bool program_code_is_offset_table(const struct program_code *code, uint64_t address);
