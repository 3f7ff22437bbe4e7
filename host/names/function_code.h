/* The machine code of the function that a location is in. It borrows the names, whose pool holds its texts.
 */
#pragma once

#include "host/names/names.h"

struct function_code {
	struct names *names;
	uint64_t address; /* A file's link-time address, or a kernel's during the recording. */
	size_t size; /* 0 if it is not known where the function ends. */
	enum code_origin origin;
	const char *problem; /* With CODE_NONE: why, and what would help. */
	unsigned elf_machine;
	uint8_t *bytes; /* Owned. They can end before the function does, or after it. */
	size_t known;

	struct kernel_layout *layout; /* NULL unless it is a kernel's. */
	struct binary *binary; /* For source lines, or NULL. */
	uint64_t binary_address;
	const struct file_source *root; /* Of the machine that the code came from, or NULL. */
};

/* Tells the functions of one file or kernel apart. The location must have a symbol, and be no mark. */
uint64_t function_start(struct names *names, const struct locations *locations, uint32_t location);

/* @last_offset is the furthest that the function is known to reach. */
void function_code_init(struct function_code *code, struct names *names, const struct locations *locations,
			uint32_t location, uint64_t last_offset);
void function_code_deinit(struct function_code *code);

/* "name" or "name+0x10" for code or a variable of the same file or kernel. Or NULL. */
const char *function_code_name(const struct function_code *code, uint64_t address, bool is_code);
