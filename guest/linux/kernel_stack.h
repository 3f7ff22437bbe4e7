/*
 * Unwinds a Linux guest's kernel stack, through interrupts and exceptions, to where the kernel was
 * entered.
 */
#pragma once

#include "guest/linux/reader.h"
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
	uint64_t syscall; /* The number of the system call by which the kernel was entered, or -1. */
	uint64_t end_sp; /* The stack pointer at the end: above the user's struct pt_regs, if there is one. */
	struct registers user;
	bool user_is_32_bit;
	size_t count;
	struct kernel_frame {
		uint64_t pc, sp;
		bool exact; /* It was interrupted at @pc, and did not call. */
		bool precedes_gap; /* Its caller is missing. */
	} frames[MAX_KERNEL_FRAMES]; /* The innermost first. */
};

/* It borrows @reader, and remembers the code that it has read: make a new one when the modules change. */
struct kernel_unwinder *kernel_unwinder_create(struct linux_reader *reader);
void kernel_unwinder_destroy(struct kernel_unwinder *unwinder);
DEFINE_RELEASE(kernel_unwinder)

/*
 * The stack of @capture's current task, from @pc on. @memory holds the capture's segments. It works with or
 * without the stack pointer, and cuts off the frames that belong to another task.
 */
void kernel_unwinder_unwind(struct kernel_unwinder *unwinder, const struct capture *capture,
			    const struct stack_memory *memory, uint64_t pc, struct kernel_stack *ret);
/* The stack of a thread that is off its CPU. @memory holds it, up to @top. It may have no frames. */
void kernel_unwinder_unwind_blocked(struct kernel_unwinder *unwinder, const struct stack_memory *memory,
				    uint64_t saved_sp, uint64_t top, struct kernel_stack *ret);
