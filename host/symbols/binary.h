/* A program, library, module or kernel image with its debug files, which it owns.
 * DWARF loads on first use. */
#pragma once

#include "host/symbols/dwarf/lines.h"
#include "host/symbols/frame_functions.h"
#include "host/symbols/search_path.h"
#include "host/symbols/symtab.h"

struct binary {
	struct elf_file *file, *debug; /* @debug may be NULL. */
	struct symtab *symbols;
	struct go_table *go; /* Or NULL. */
	bool stripped; /* Only the exported functions are known. */

	struct search_path search_path;
	char *path;
	struct symtab *variables;
	GArray *functions; /* struct frame_function */
	struct elf_file *shared_debug;
	bool lines_tried;
	struct lines *lines;
};

/* Takes @file over. @path is where it was found in the root, or NULL.
 * What @search_path points to must last until binary_lines() and its result are no longer used. */
struct binary *binary_create(struct elf_file *file, const struct search_path *search_path, const char *path);
void binary_destroy(struct binary *binary); /* Accepts NULL. */
DEFINE_RELEASE(binary)

/* Finds the file as search_path_open() does. */
struct error *binary_open(const struct search_path *search_path, const char *path, const struct build_id *id,
			  struct binary **ret);

/* The function that covers @address by the unwind tables, or NULL. */
const struct frame_function *binary_function_at(struct binary *binary, uint64_t address);
/* Reads those tables ahead of their first use. */
void binary_read_functions(struct binary *binary);
const struct symtab *binary_variables(struct binary *binary);
/* NULL if it has neither DWARF that can be used nor Go's table. */
struct lines *binary_lines(struct binary *binary);
