/* Whole files in gzip, xz, zstd or lz4: kernel modules, and the kernel inside an x86 vmlinuz,
 * which may itself be inside a unified kernel image. */
#pragma once

#include "host/base/error.h"

/* Leaves *@ret NULL if the file is in none of these forms. The caller frees it. */
struct error *decompress_file(int fd, void **ret, size_t *ret_size);
/* The same for compressed bytes in memory, but not for a kernel image. */
struct error *decompress_bytes(const void *bytes, size_t size, void **ret, size_t *ret_size);
