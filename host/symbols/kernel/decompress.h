/* Whole files in gzip, xz, zstd or lz4: kernel modules, and the kernel inside an x86 vmlinuz,
 * which may itself be inside a unified kernel image. */
#pragma once

#include "host/base/error.h"

/* Leaves *@ret NULL if the file is in none of these forms. The caller frees it. */
struct error *decompress_file(int fd, void **ret, size_t *ret_size);
