/* An ELF file's DWARF sections, however they are compressed. libdw before 0.189 knows only zlib. */
#pragma once

#include "host/symbols/elf_file.h"

/* Unpacks the sections in place, in the file's Elf handle. Fails at the first that cannot be unpacked. */
struct error *debug_sections_unpack(const struct elf_file *file);
/* The bytes of the @index-th unpacked section called @name, such as ".debug_str". Empty if there is none. */
struct cursor debug_sections_find(const struct elf_file *file, const char *name, size_t index);
