/* The layouts of a guest kernel's structures, from its BTF. */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

#define NO_OFFSET UINT32_MAX

struct btf;

struct error *linux_types_create(const void *bytes, size_t size, struct btf **ret);
void btf_destroy(struct btf *types);
DEFINE_RELEASE(btf)

/*
 * The offset in bytes of "STRUCT.MEMBER.MEMBER", or NO_OFFSET. Spellings of different kernels may be given
 * with '|' between them. An array stands for its first element.
 */
uint32_t linux_types_offset(const struct btf *types, const char *paths);
/* The same in bits, for one spelling. */
uint32_t linux_types_bit_offset(const struct btf *types, const char *path);
/* The size of "STRUCT" or of such a member, or 0. */
uint32_t linux_types_size(const struct btf *types, const char *path);
/* The value of an enumerator, or NO_OFFSET. */
uint32_t linux_types_constant(const struct btf *types, const char *enumeration, const char *name);
/* Where a per-CPU variable lies among the others, or NO_OFFSET. */
uint32_t linux_types_per_cpu_offset(const struct btf *types, const char *name);
