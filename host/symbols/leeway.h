/* How far below and above an address some lookups give the same answer. Each of them narrows it. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct leeway {
	uint32_t below, above;
};

#define ANY_LEEWAY ((struct leeway){ UINT32_MAX, UINT32_MAX })

/* The answer for @address holds from @first to @last. */
static inline void leeway_narrow(struct leeway *leeway, uint64_t address, uint64_t first, uint64_t last)
{
	leeway->below = (uint32_t)MIN(leeway->below, address - first);
	leeway->above = (uint32_t)MIN(leeway->above, last - address);
}
