#include "guest/memory/paging.h"

bool paging_translate(struct guest_ram *ram, uint64_t table_gpa, unsigned levels, uint64_t gva,
		      uint64_t *ret_gpa)
{
	for (unsigned shift = 3 + 9 * levels; shift >= 12; shift -= 9) {
		uint64_t entry, within = (1ULL << shift) - 1;
		if (!guest_ram_read(ram, table_gpa + (gva >> shift & 511) * sizeof(entry), &entry,
				    sizeof(entry)) ||
		    !(entry & PAGE_IS_PRESENT))
			break;
		table_gpa = entry & FRAME_MASK;
		if (shift == 12 || entry & PAGE_IS_LARGE) {
			*ret_gpa = (table_gpa & ~within) + (gva & within);
			return true;
		}
	}
	return false;
}
