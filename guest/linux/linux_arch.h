/* What differs in Linux from one architecture to the next. Each folder in guest/arch fills one table. */
#pragma once

#include "guest/arch/guest_arch.h"
#include "guest/linux/kernel_stack.h"
#include "guest/linux/survey.h"

struct linux_arch {
	const char *name; /* For messages. */
	uint64_t image_area_end; /* The image lies below it, wherever KASLR puts it. */

	/*
	 * An anchor is a place in RAM that leads to the page table which maps the running kernel's image and
	 * modules. The first lists the gpas (uint64_t) that may be one; they depend on which block of RAM is
	 * the lowest, but not on the layout's variant. The second tells whether one is, as RAM is laid out
	 * now.
	 */
	GArray *(*find_anchors)(struct guest_ram *ram);
	bool (*follow_anchor)(struct guest_ram *ram, uint64_t anchor_gpa, struct page_root *ret);
	uint64_t (*find_image)(struct page_walker *space); /* Its lowest address that is mapped. */
	/* Adds what it can to the variables of an image whose kallsyms has none. It may be NULL. */
	void (*recover_variables)(struct page_walker *space, struct linux_image *image,
				  struct stack_segment rodata);
	/* Appends a struct guest_program for each function of the image that runs at another address. It may
	 * be NULL. */
	void (*find_aliases)(const struct kernel_survey *survey, GArray *aliases);
	/* The name for a page of thunks that have no symbols, or NULL for any other page. It may be NULL. */
	const char *(*name_thunk_page)(struct page_walker *space, uint64_t gva);
	/* The table that maps all of the kernel's addresses. Returns false, and the best that it has, if
	 * kallsyms lacks variables. */
	bool (*find_top_table)(const struct kernel_survey *survey, struct page_root *ret);

	/*
	 * Checks a guessed layout of RAM against objects that hold their own addresses, and appends their
	 * gpas (uint64_t) to @found. Returns false if one is not where it should be. NULL if none is guessed.
	 */
	bool (*check_ram_layout)(const struct kernel_survey *survey, GArray *found);

	const struct wanted_offset *offsets; /* Members that only it has. Ends with one that has no paths. */
	/* These fill their parts of @info, in this order. For the last two the kernel has BTF. */
	void (*read_memory_layout)(const struct kernel_survey *survey, struct linux_kernel_info *info);
	struct error *(*find_cpus)(const struct kernel_survey *survey, struct linux_kernel_info *info);
	GBytes *(*read_vdso)(const struct kernel_survey *survey); /* Or NULL. */

	/*
	 * What the kernel's stacks are unwound by. *@ret is set even if the error says that they
	 * cannot be.
	 */
	struct error *(*unwind_tables_create)(const struct kernel_survey *survey, void **ret);
	void (*unwind_tables_destroy)(void *tables);
	/* See kernel_stack.h. */
	void *(*unwinder_create)(struct linux_reader *reader);
	void (*unwinder_destroy)(void *unwinder);
	void (*unwind)(void *unwinder, const struct capture *capture, const struct stack_memory *memory,
		       uint64_t pc, struct kernel_stack *ret);
	void (*unwind_blocked)(void *unwinder, const struct stack_memory *memory, uint64_t saved_sp,
			       uint64_t top, struct kernel_stack *ret);
	unsigned third_argument; /* Of a system call: its number in a struct registers. */
};
