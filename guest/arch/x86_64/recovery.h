/*
 * Finds a kernel stack without RSP, which Intel's CPUs keep in the VMCS. Every word of the stack is tried as
 * RSP. A candidate counts only if it unwinds exactly to the stack's top, and each of its return addresses
 * follows a call that can lead to the frame below. Stale frames of earlier calls can pass that test too:
 * where candidates disagree, the stack is marked as cut.
 */
#pragma once

#include "guest/arch/x86_64/stack_walk.h"

struct recovery_job {
	struct kernel_stack_job stack;
	uint64_t irq_top; /* Of the stack for interrupts, if that is in use. */
	bool is_partial; /* Only the top of each stack was copied, so the true RSP may lie below. */
};

void kernel_stack_recover(const struct recovery_job *job, const struct registers *registers,
			  struct kernel_stack *ret);
