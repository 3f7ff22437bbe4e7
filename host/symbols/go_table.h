/*
 * The table of functions, lines, inlined calls and frame sizes that a Go program keeps for its own runtime,
 * and that stripping leaves. Addresses are link-time ones. It borrows the file.
 */
#pragma once

#include "host/symbols/dwarf/inlines.h"
#include "host/symbols/elf_file.h"

struct go_table;

/* NULL unless the file is a 64-bit program of Go 1.18 or later. */
struct go_table *go_table_create(const struct elf_file *file);
void go_table_destroy(struct go_table *table);
DEFINE_RELEASE(go_table)

struct go_function {
	uint64_t start, end;
	const char *name;
	bool is_outermost; /* Nothing calls it: a goroutine or a thread begins with it. */
	bool switches_stacks; /* Its frame's size does not tell where its caller's is. */
	struct cursor record;
};

/* These accept a NULL table, which has no functions. They are in ascending order. */
size_t go_table_count(const struct go_table *table);
bool go_table_at(const struct go_table *table, size_t index, struct go_function *ret);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret);
struct source_line go_table_line(const struct go_table *table, uint64_t address);
/* Appends a struct inlined_call for each, from the innermost. */
void go_table_find_inlined(const struct go_table *table, uint64_t address, GArray *calls);

/* By how much @function has lowered the stack pointer when it is at @address. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address,
			 uint64_t *ret);
