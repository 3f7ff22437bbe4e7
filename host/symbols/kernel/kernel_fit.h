/*
 * Finds a kernel image's KASLR slide from samples alone. A sample is always at the start of an instruction.
 * On x86-64, at a wrong slide or in another build, only about a third seem to be.
 */
#pragma once

#include "host/symbols/kernel/kernel_symbols.h"

enum {
	FIT_FEWEST_ADDRESSES = 16
};

enum kernel_fit {
	FIT_UNKNOWN, /* There are too few samples, or the image has no code that could tell. */
	FIT_NONE, /* The image is another build. */
	FIT_FOUND,
};

/* @kernel is unrelocated, and @addresses are distinct uint64_t. */
enum kernel_fit kernel_fit_slide(const struct kernel_symbols *kernel, const GArray *addresses, uint64_t *ret);
