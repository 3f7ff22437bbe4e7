/* A kernel's symbols from its image: a vmlinux, with or without a symbol table, or an x86 vmlinuz. */
#pragma once

#include "host/symbols/kernel/kernel_symbols.h"

/* Takes @image over and uses it for the kernel proper. Symbols that @kernel already has tell where it ran. */
struct error *kernel_image_use(struct kernel_symbols *kernel, struct binary *image);
