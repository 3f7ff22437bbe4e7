/* Walks an x86 guest's page tables, of two to five levels. */
#pragma once

#include "guest/arch/bpf/guest_memory.h"

#define FRAME_MASK 0x000ffffffffff000ULL

enum {
	PRESENT = 1,
	LARGE = 0x80,
};

/* 32-bit paging has entries of four bytes. */
static __always_inline __u64 walk_two_levels(struct capture_scratch *scratch, __u64 table, __u32 gva)
{
	__u32 entry = read_counting_failures(scratch, table + (gva >> 22) * 4ULL);

	if (entry & PRESENT && entry & LARGE)
		return (entry & 0xffc00000) | (gva & 0x3fffff);
	if (entry & PRESENT)
		entry = read_counting_failures(scratch, (entry & FRAME_MASK) + (gva >> 12 & 1023) * 4ULL);
	return entry & PRESENT ? (entry & FRAME_MASK) | (gva % CAPTURE_PAGE) : NO_ADDRESS;
}

__noinline __u64 gva_to_gpa(__u64 table, __u64 gva)
{
	struct capture_scratch *scratch = this_scratch();

	if (!scratch)
		return NO_ADDRESS;
	if (scratch->paging.levels < 3)
		return scratch->paging.levels ? walk_two_levels(scratch, table, gva) : gva;
	if (table == scratch->last_table && gva - scratch->last_gva < scratch->last_size)
		return scratch->last_gpa + (gva - scratch->last_gva);
	__u64 frame = table;
	/* Before Linux 6.6 the verifier refuses a loop that the compiler closes without a jump. */
#pragma unroll
	for (int shift = 48; shift >= 12; shift -= 9) {
		if ((shift - 3U) / 9 > scratch->paging.levels)
			continue;
		__u64 entry = read_counting_failures(scratch, frame + (gva >> shift & 511) * 8);
		if (!(entry & PRESENT))
			break;
		frame = entry & FRAME_MASK;
		if (shift == 12 || entry & LARGE)
			return note_translation(scratch, table, gva, frame, 1ULL << shift);
	}
	return NO_ADDRESS;
}
