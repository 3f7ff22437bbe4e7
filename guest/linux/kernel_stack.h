/* Unwinds an x86-64 Linux kernel's stacks, through interrupts and exceptions, to where it was entered. */
#pragma once

#include "guest/linux/orc.h"
#include "host/stacks/machine_state.h"

enum {
	MAX_KERNEL_FRAMES = 256
};

enum kernel_stack_end {
	STACK_CUT,
	STACK_OUTERMOST, /* Of a kernel thread. */
	STACK_FROM_USER,
};

struct kernel_stack {
	enum kernel_stack_end end;
	bool has_gap; /* Frames are missing after the last, though it is known how the kernel was entered. */
	uint64_t syscall; /* pt_regs.orig_ax where the kernel was entered, or -1. */
	uint64_t end_sp; /* Where it ended: behind the program's saved registers, if there are any. */
	struct registers user;
	bool user_is_32_bit;
	size_t count;
	struct kernel_frame {
		uint64_t pc, sp;
		bool exact; /* It was interrupted at @pc, and did not call. */
	} frames[MAX_KERNEL_FRAMES]; /* The innermost first. */
};

struct kernel_stack_job {
	const struct orc_tables *orc;
	const struct stack_memory *memory;
	uint64_t top; /* Of the task's stack. */
};

void kernel_stack_unwind(const struct kernel_stack_job *job, const struct registers *registers,
			 struct kernel_stack *ret);

/*
 * Cuts off what does not belong to the current task, whose stack of @size bytes ends at @top:
 * - __switch_to() runs on the next task's stack while the last task is still the current one;
 * - execve() replaces the maps while the saved registers are still the old program's.
 */
void kernel_stack_confine(struct kernel_stack *stack, uint64_t top, uint64_t size, uint64_t irq_stack_top);
