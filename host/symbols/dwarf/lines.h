/* Source lines and inlined functions from an ELF file's DWARF, or else from Go's table, by link-time address.
 * It borrows the files. */
#pragma once

#include "host/symbols/go_table.h"
#include "host/symbols/search_path.h"

struct lines;

/* NULL if there is no DWARF, and @go is NULL. @shared is the file that dwz has moved part of it to, or NULL.
 * Split DWARF is looked for in @search_path, where the program is at @path, which may be NULL. */
struct lines *lines_create(const struct elf_file *file, const struct elf_file *shared,
			   const struct go_table *go, const struct search_path *search_path,
			   const char *path);

/* These accept NULL. */
void lines_destroy(struct lines *lines);
struct source_line lines_find(const struct lines *lines, uint64_t address);
/* A @path that the unit at @address gives, from the directory that it was compiled in. The caller frees it.
 */
char *lines_full_path(const struct lines *lines, uint64_t address, const char *path);
Dwarf *lines_dwarf(const struct lines *lines);
/* Appends a struct inlined_call for each function that is inlined there, from the innermost. */
void lines_find_inlined(struct lines *lines, uint64_t address, GArray *calls);
