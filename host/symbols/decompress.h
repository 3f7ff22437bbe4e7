/* Whole files in gzip, xz or zstd, the three forms that kernel modules come in. */
#pragma once

#include "host/base/error.h"

/* Leaves *@ret NULL if the file is in none of these forms. The caller frees it. */
struct error *decompress_file(int fd, void **ret, size_t *ret_size);
