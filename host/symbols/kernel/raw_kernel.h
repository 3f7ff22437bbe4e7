/* Kernels that are stored as they lie in memory, with no ELF headers. */
#pragma once

#include "host/base/cursor.h"

/* @start is a file's first 64 bytes, or more. */
bool raw_kernel_is_at(struct cursor start);
/* If *@bytes are such a kernel, replaces them with a stripped ELF file that holds it. */
void raw_kernel_wrap(void **bytes, size_t *size);
