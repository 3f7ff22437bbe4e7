/* The stack of a thread that is off its CPU. All of its registers are then in the guest's memory. */
#pragma once

#include "guest/linux/processes.h"
#include "guest/linux/threads/wait_kinds.h"

/* All is borrowed from the boot. */
struct thread_tools {
	struct guest *guest;
	struct linux_reader *reader;
	struct processes *processes;
	struct kernel_unwinder *unwinder;
};

enum stack_depth {
	DEPTH_KERNEL,
	DEPTH_UNLESS_IDLE, /* A thread that has not been seen to run may be idle, and then has only its
			      kernel's. */
	DEPTH_WHOLE,
};

struct blocked_thread {
	enum wait_kind kind;
	bool has_woken; /* While it was read, so that its stack is dropped. */
	struct chain chain; /* As a sample has it, with the task. */
};

/*
 * It takes any thread. One that is on its CPU or has ended has no frames. Flush the reader's kernel_space
 * first.
 * @hints are the thread's own, from one reading to the next: the sooner that one is done, the fewer have
 * woken.
 */
void blocked_thread_read(const struct thread_tools *tools, const struct task_state *thread,
			 enum stack_depth depth, struct page_hints *hints, struct blocked_thread *ret);
