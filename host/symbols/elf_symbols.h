/* The functions and variables of an ELF file, by link-time address. A kernel module's count from the start of
 * its code. */
#pragma once

#include "host/symbols/go_table.h"
#include "host/symbols/symtab.h"

bool elf_has_symtab(const struct elf_file *file);

/* From the symtab and dynsym of @file and of @debug, which may be NULL, from the PLT and, with no symtab,
 * from @go. */
struct symtab *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug,
				const struct go_table *go);

struct symtab *elf_variables_read(const struct elf_file *file, const struct elf_file *debug);

/* The address of each of @names, which may be of any type; 0 for one that the file lacks. */
void elf_symbol_values(const struct elf_file *file, const char *const *names, size_t count, uint64_t *ret);
