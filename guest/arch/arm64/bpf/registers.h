/* What an arm64 capture's registers and kernel stack hold, and how its translation is set up. The BPF program
 * compiles this too. */
#pragma once

#include "guest/capture/capture.h"

enum {
	/* Indexes of struct capture's registers, and of the words of Linux's struct pt_regs. DWARF numbers
	 * them alike. */
	KVM_REG_FP = 29,
	KVM_REG_LR,
	KVM_REG_SP, /* SP_EL0: a program's stack pointer, and in Linux's kernel the current task. */
	KVM_REGISTERS,
	SAVED_PC = KVM_REGISTERS,
	SAVED_PSTATE,

	/* Of PSTATE. */
	MODE_MASK = 0x1f,
	MODE_USER = 0,
	MODE_32_BIT = 0x10,
	MODE_OWN_SP = 1, /* It uses its exception level's stack pointer. */

	FRAME_RECORD_SIZE = 16,
	FARTHEST_SAVED_RECORD = 304, /* Of the frame record in a struct pt_regs, from its start. */
	CALLER_S_FRAME = 0, /* A frame's record is its lowest part. */
};

static inline struct paging_shape shape_from(unsigned page_bits, unsigned unused_bits, __u64 control)
{
	unsigned address_bits = 64 - (unused_bits < 12 ? 12 : unused_bits > 39 ? 39 : unused_bits);

	return (struct paging_shape){ (__u8)((address_bits - 4) / (page_bits - 3)), (__u8)page_bits,
				      (__u8)address_bits, control >> 59 & 1 };
}

/* By TCR_EL1, for the addresses that TTBR0_EL1 and TTBR1_EL1 translate. */
static inline struct paging_shape low_half_shape(__u64 control)
{
	unsigned granule = control >> 14 & 3;

	return shape_from(granule == 1 ? 16 : granule == 2 ? 14 : 12, control & 63, control);
}

static inline struct paging_shape high_half_shape(__u64 control)
{
	unsigned granule = control >> 30 & 3;

	return shape_from(granule == 3 ? 16 : granule == 1 ? 14 : 12, control >> 16 & 63, control);
}

/* Of the table in a TTBR. The highest four bits of a 52-bit address are kept below the rest. */
static inline __u64 table_address(__u64 ttbr)
{
	return (ttbr & 0xffffffffffc0) | (ttbr & 0x3c) << 46;
}

/* Of the table, block or page that an entry leads to. */
static inline __u64 frame_address(__u64 entry, struct paging_shape shape)
{
	__u64 low = entry & -(1ULL << shape.page_bits);

	if (shape.has_wide_frames)
		return (low & 0x3ffffffffffff) | (entry & 0x300) << 42;
	return (low & 0xffffffffffff) | (shape.page_bits == 16 ? (entry & 0xf000) << 36 : 0);
}
