/* Walks an x86-64 guest's page tables from the top, for any address. */
#pragma once

#include "guest/memory/ram.h"

#define FRAME_MASK 0x000ffffffffff000ULL

enum {
	PAGE_IS_PRESENT = 1,
	PAGE_IS_LARGE = 0x80,
};

bool paging_translate(struct guest_ram *ram, uint64_t table_gpa, unsigned levels, uint64_t gva,
		      uint64_t *ret_gpa);
