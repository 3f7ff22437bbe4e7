/*
 * Tells from samples alone whether a kernel's symbols lie where the kernel did. On x86-64, of the distinct
 * addresses that are sampled, 13% or more are in the first 8 bytes of a function. Under the symbols of
 * another boot or build, about 5% seem to be.
 */
#pragma once

#include "host/symbols/kernel/kernel_symbols.h"

enum prologue_verdict {
	PROLOGUES_UNKNOWN, /* There are too few addresses. */
	PROLOGUES_FIT,
	PROLOGUES_SHIFTED, /* They fit at another of KASLR's steps, *@ret_shift further. */
	PROLOGUES_MISSED, /* There are enough addresses, and they fit nowhere. */
};

/* @addresses are distinct uint64_t, and @slide is how far the kernel is thought to have lain from @kernel. */
enum prologue_verdict kernel_prologues_judge(const struct kernel_symbols *kernel, const GArray *addresses,
					     uint64_t slide, int64_t kaslr_step, int64_t *ret_shift);
/* Whether that would be PROLOGUES_FIT. */
bool kernel_prologues_fit(const struct kernel_symbols *kernel, const GArray *addresses, uint64_t slide);
