/* The part of x86-64's struct linux_arch that unwinds the kernel, with or without RSP. */
#pragma once

#include "guest/arch/x86_64/orc.h"
#include "guest/linux/functions.h"
#include "guest/linux/linux_arch.h"

struct x86_unwind_tables {
	struct orc_tables orc;
	struct function_index functions;
};

void x86_function_index_init(struct function_index *index, struct linux_image *image);

struct error *x86_unwind_tables_create(const struct kernel_survey *survey, void **ret);
void x86_unwind_tables_destroy(void *pointer);

void *x86_kernel_unwinder_create(struct linux_reader *reader);
void x86_kernel_unwinder_destroy(void *pointer);
void x86_kernel_unwind(void *pointer, const struct capture *capture, const struct stack_memory *memory,
		       uint64_t pc, struct kernel_stack *ret);
void x86_kernel_unwind_blocked(void *pointer, const struct stack_memory *memory, uint64_t saved_sp,
			       uint64_t top, struct kernel_stack *ret);
