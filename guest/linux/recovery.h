/*
 * Finds a kernel stack without its stack pointer, which Intel's CPUs do not hand over. Every place in the
 * stack is tried. One counts only if it unwinds exactly to the top, and each of its return addresses follows
 * a call that can lead to the frame below. Remains of earlier calls can pass that too: then it is marked as
 * cut.
 */
#pragma once

#include "guest/linux/calls.h"
#include "guest/linux/kernel_stack.h"

struct recovery_job {
	struct kernel_stack_job stack;
	const struct function_index *functions;
	struct calls *calls;
	uint64_t irq_top; /* Of the stack for interrupts, if that is in use. */
};

void kernel_stack_recover(const struct recovery_job *job, const struct registers *registers,
			  struct kernel_stack *ret);
