/* The functions of an ELF file, by link-time address. A kernel module's count from the start of its code. */
#pragma once

#include "host/symbols/elf_file.h"
#include "host/symbols/symtab.h"

bool elf_has_symtab(const struct elf_file *file);

/* From the symtab and dynsym of @file and of @debug, which may be NULL, and from the PLT. */
struct symtab *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug);

/* The value of the symbol @name, of any type; 0 if there is none. */
uint64_t elf_symbol_value(const struct elf_file *file, const char *name);
