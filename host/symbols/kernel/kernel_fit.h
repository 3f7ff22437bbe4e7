/*
 * Finds where an x86-64 kernel image ran, from samples alone. KASLR moves it in steps of 2 MiB, and a sample
 * is always at the start of an instruction. At any wrong step, or in another build, about a third are.
 */
#pragma once

#include "host/symbols/kernel/kernel_symbols.h"

enum {
	FIT_FEWEST_ADDRESSES = 16
};

enum kernel_fit {
	FIT_UNKNOWN, /* There are too few samples, or the image has no x86-64 code. */
	FIT_NONE, /* It is another build. */
	FIT_FOUND,
};

/* @kernel floats, and @addresses are distinct uint64_t. */
enum kernel_fit kernel_fit_slide(const struct kernel_symbols *kernel, const GArray *addresses, uint64_t *ret);
