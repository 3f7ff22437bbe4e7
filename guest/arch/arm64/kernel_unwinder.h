/* Unwinds an arm64 Linux kernel's stack by its frame records, which every build has. See struct linux_arch.
 */
#pragma once

#include "guest/linux/functions.h"
#include "guest/linux/kernel_stack.h"

struct error *arm64_unwind_tables_create(const struct kernel_survey *survey, void **ret);
void arm64_unwind_tables_destroy(void *tables);

void *arm64_kernel_unwinder_create(struct linux_reader *reader);
void arm64_kernel_unwinder_destroy(void *unwinder);
void arm64_kernel_unwind(void *info, const struct capture *capture, const struct stack_memory *memory,
			 uint64_t pc, struct kernel_stack *ret);
/* @saved_fp is the thread's frame pointer. */
void arm64_kernel_unwind_blocked(void *info, const struct stack_memory *memory, uint64_t saved_fp,
				 uint64_t top, struct kernel_stack *ret);
