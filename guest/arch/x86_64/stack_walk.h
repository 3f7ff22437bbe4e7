/* Unwinds an x86-64 Linux kernel's stack by ORC or frame pointers, through interrupts and exceptions. */
#pragma once

#include "guest/arch/x86_64/calls.h"
#include "guest/arch/x86_64/orc.h"
#include "guest/linux/kernel_stack.h"

struct kernel_stack_job {
	const struct orc_tables *orc;
	const struct stack_memory *memory;
	uint64_t top; /* Of the task's stack. */
	const struct function_index *functions;
	struct calls *calls; /* If NULL, frame pointers are taken on trust. */
};

void kernel_stack_unwind(const struct kernel_stack_job *job, const struct registers *registers,
			 struct kernel_stack *ret);

/*
 * Finishes a @stack that is cut in the first or last instructions of a system call, for which no table has a
 * rule. There the program's registers are still or again in the CPU, or else saved at the stack's top.
 */
void kernel_stack_pass_entry_code(const struct kernel_stack_job *job, const struct registers *registers,
				  struct kernel_stack *stack);

/*
 * Cuts off what does not belong to the current task, whose stack of @size bytes ends at @top:
 * - __switch_to() runs on the next task's stack while the last task is still the current one;
 * - execve() replaces the maps while the saved registers are still the old program's.
 */
void kernel_stack_confine(struct kernel_stack *stack, uint64_t top, uint64_t size, uint64_t irq_stack_top);
