/* Copies the code, the stack and the ucall of a guest that is not known as Linux. */
#pragma once

#include "guest/arch/bpf/bare_guests.h"
#include "guest/arch/x86_64/bpf/vcpu_state.h"

enum {
	DEEP_STACK_PIECES = 4
};

int copy_bare_stack(__u64 vcpu_address);

/* A stack that has overflowed is deep, and begins some way above its pointer. */
static __always_inline void copy_deep_stack(const struct capture *capture, __u64 table, __u64 sp)
{
#pragma unroll
	for (int piece = 0; piece < DEEP_STACK_PIECES; piece++) {
		__u32 before = capture->size;
		if (copy_segment(table, sp, NO_ADDRESS))
			sp += capture->size - before;
		else
			sp = (sp | (CAPTURE_PAGE - 1)) + 1;
	}
}

/* Stale registers serve too: a test program keeps its page table and its stack, and its worker proves what it
 * finds there. */
__noinline int copy_bare_stack(__u64 vcpu_address)
{
	struct capture_scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	struct capture *out = &scratch->capture;
	__u64 table = current_table(scratch, POINTER(vcpu_address));
	__u64 sp = out->registers[KVM_REG_SP], bp = out->registers[KVM_REG_BP];
	__u64 reach = out->flags & CAPTURE_BRIEF ? HELD_SEGMENT_SIZE : CAPTURE_SEGMENT_SIZE / 2;
	if (!(out->flags & CAPTURE_HAS_SP))
		copy_segment(table, lowest_readable(table, sp, reach), sp);
	if (out->flags & CAPTURE_HAS_SP && out->flags & CAPTURE_TRIPLE_FAULT)
		copy_deep_stack(out, table, sp);
	else
		copy_segment(table, sp, out->flags & CAPTURE_HAS_SP ? NO_ADDRESS : sp + reach);
	if (!(out->flags & CAPTURE_HAS_SP) && bp - (sp - reach) > out->size)
		copy_segment(table, bp, NO_ADDRESS);
	copy_code(out, table, out->registers[KVM_REG_IP]);
	if (out->flags & CAPTURE_UCALL)
		copy_ucall(scratch, table, out->registers[KVM_REG_DI]);
	return 0;
}
