/* Walks an arm64 guest's page tables, for pages of 4, 16 and 64 KiB. */
#pragma once

#include "guest/arch/bpf/guest_memory.h"

enum {
	VALID = 1,
	NOT_A_BLOCK = 2,
	MOST_LEVELS = 5,
};

__noinline __u64 gva_to_gpa(__u64 table, __u64 gva)
{
	struct capture_scratch *scratch = this_scratch();

	if (!scratch)
		return NO_ADDRESS;
	if (!scratch->paging.levels)
		return gva;
	if (table == scratch->last_table && gva - scratch->last_gva < scratch->last_size)
		return scratch->last_gpa + (gva - scratch->last_gva);
	__u64 frame = table;
#pragma unroll
	for (int level = MOST_LEVELS - 1; level >= 0; level--) {
		if (level >= scratch->paging.levels)
			continue;
		__u64 stride = (scratch->paging.page_bits - 3) & 63, shift = (3 + stride * (level + 1)) & 63;
		__u64 used = gva & ((1ULL << (scratch->paging.address_bits & 63)) - 1);
		__u64 entry =
			read_counting_failures(scratch, frame + (used >> shift & ((1ULL << stride) - 1)) * 8);
		if (!(entry & VALID))
			break;
		frame = frame_address(entry, scratch->paging);
		if (!level || !(entry & NOT_A_BLOCK))
			return note_translation(scratch, table, gva, frame, 1ULL << shift);
	}
	return NO_ADDRESS;
}
