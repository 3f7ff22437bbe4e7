/*
 * One constant table of facts for each architecture. Look a table up once and keep the pointer. No lookup
 * returns NULL: an unknown architecture gets a table whose optional parts are all absent.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For messages: the architectures whose exits and instructions can be read. */
#define ARCH_NAMES "x86 and arm64"

struct arch {
	const char *const *names; /* Glob patterns for uname's machine, ending in NULL. */
	unsigned elf_machine;
	unsigned compat_elf_machine; /* Of the 32-bit programs whose vdso can be read, or 0. */
	uint64_t symbol_mode_bits; /* Bits of a function symbol's value that are not part of its address. */

	/* The area that holds Linux's image at any KASLR slide. Empty if there is none. */
	uint64_t kernel_image_start, kernel_image_end;
	bool kernel_lies_among_modules; /* Modules and other code lie in that area too. */
	uint64_t kaslr_step;
	/* A kernel that is stored as it lies in memory. All 0 if there is no such format. */
	struct {
		const char *magic;
		size_t magic_at;
		/* Returns the address that it was linked for, and fills in its pointers for that. */
		uint64_t (*place)(uint8_t *bytes, size_t size);
	} raw_kernel;
	/* Each CPU's alias of the kernel's entry trampoline. All 0 if there are none. */
	struct {
		uint64_t first, stride, size, count;
	} entry_trampolines;

	/* The first Linux release whose samples have the guest's current privilege level. NULL for all. */
	const char *guest_mode_fixed_in;
	bool guest_flag_outlasts_exit; /* A sample between kvm_exit and kvm_entry can be marked as the
					  guest's. */
	const char *const *kvm_modules; /* A kernel that has one loaded can run guests. Ends in NULL. */

	/* Masks for sample_regs_user: what DWARF unwinding needs, and what a frame pointer chain misses. */
	uint64_t perf_unwinding_registers, perf_leaf_registers;
	/* The running CPU as perf's HEADER_CPUID spells it, for the caller to free. May be NULL. */
	char *(*read_cpu_id)(void);

	/* Each may be NULL. See unwinding.h, exits.h and instructions.h. */
	const struct arch_unwinding *unwinding;
	const struct arch_exits *exits;
	const struct arch_instructions *instructions;
};

extern const struct arch *const arch_list[]; /* Ends in NULL. */

/* By uname's machine, as a recording has it. A recording that does not say, with NULL, is taken as x86-64. */
const struct arch *arch_named(const char *name);
const struct arch *arch_of_elf(unsigned elf_machine);
/* The one that this program was built for. */
const struct arch *arch_running(void);

/* Whether samples may have an earlier privilege level of the guest. True of an unknown @release, NULL. */
bool arch_guest_mode_is_stale(const struct arch *arch, const char *release);
bool guest_mode_is_stale_here(void);

/* The Android NDK's name for the architecture of an ABI such as "armeabi-v7a", or NULL. */
const char *arch_android_name(const char *abi);

static inline bool arch_in_kernel_image(const struct arch *arch, uint64_t address)
{
	return address >= arch->kernel_image_start && address < arch->kernel_image_end;
}
