/* The layouts of a guest kernel's structures, from its BTF. */
#pragma once

#include "guest/worker/findings.h"

#include <stdint.h>

#define NO_OFFSET UINT32_MAX

struct linux_types;

/* Answers come from @findings, and are added to them. For any other, @fetch must first load the BTF, if it
 * can. */
struct linux_types *linux_types_create(struct findings *findings, void (*fetch)(void *context),
				       void *context);
void linux_types_destroy(struct linux_types *types);
struct error *linux_types_load(struct linux_types *types, GBytes *btf);

/*
 * The offset in bytes of "STRUCT.MEMBER.MEMBER", or NO_OFFSET. Spellings of different kernels may be given
 * with '|' between them. An array stands for its first element.
 */
uint32_t linux_types_offset(struct linux_types *types, const char *paths);
/* The same in bits. */
uint32_t linux_types_bit_offset(struct linux_types *types, const char *paths);
/* The size of "STRUCT" or of such a member, or 0. */
uint32_t linux_types_size(struct linux_types *types, const char *path);
/* The value of "ENUMERATION.NAME", or NO_OFFSET. */
uint32_t linux_types_constant(struct linux_types *types, const char *path);
/* Where a per-CPU variable lies among the others, or NO_OFFSET. */
uint32_t linux_types_per_cpu_offset(struct linux_types *types, const char *name);
