/* Source lines from an ELF file's DWARF. It borrows the file. */
#pragma once

#include "host/symbols/elf_file.h"

struct lines;

struct lines *lines_create(const struct elf_file *file); /* NULL if there is no DWARF. */
void lines_destroy(struct lines *lines); /* Accepts NULL. */

/* The path of the source file of the link-time @address, or NULL. */
const char *lines_find(const struct lines *lines, uint64_t address, int *ret_line);
