/* The halves of the address space. This is the same on all 64-bit architectures in arch.h, so it needs no
 * table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Linux keeps the upper half to itself. */
static inline bool address_is_high(uint64_t address)
{
	return address >> 63;
}
