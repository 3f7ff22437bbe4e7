/* A kernel's symbols from its image: a vmlinux, with or without a symbol table, or an x86 vmlinuz. */
#pragma once

#include "host/symbols/kernel/kernel_symbols.h"

/* Takes @image over and uses it for the kernel proper. Symbols that @kernel already has tell where it ran. */
struct error *kernel_image_use(struct kernel_symbols *kernel, struct binary *image);

bool kernel_image_is_linux(const struct elf_file *file);
/* False for a file with symbols, none of which is a kernel's _text or _stext. */
bool kernel_image_has_start(const struct elf_file *file);
