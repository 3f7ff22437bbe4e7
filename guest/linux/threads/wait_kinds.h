/* Tells what a blocked thread waits for, by the functions on its kernel stack. */
#pragma once

#include "guest/linux/kernel_stack.h"
#include "guest/linux/threads/task_list.h"
#include "host/perfdata/guest_waits.h"

/* Where the functions that tell something lie. */
GArray *wait_marks_create(struct linux_image *image);

/* @stack may have no frames. */
enum wait_kind wait_kind_find(const struct linux_kernel_info *info, const struct task_state *thread,
			      const struct kernel_stack *stack);
/* How many of the innermost frames are those by which any thread leaves its CPU. One frame always remains. */
size_t wait_scheduler_frames(const struct linux_kernel_info *info, const struct kernel_stack *stack);
