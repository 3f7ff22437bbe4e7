#include "host/arch/arm64/arm64.h"

#include "host/arch/unwinding.h"

#include <elf.h>

/* DWARF and perf number the registers alike. */
enum {
	ARM64_FP = 29,
	ARM64_LR,
	ARM64_SP,
};

static const struct arch_unwinding unwinding = {
	.register_count = ARM64_SP + 1,
	.sp = ARM64_SP,
	.fp = ARM64_FP,
	.link = ARM64_LR,
	.pc_column = NO_REGISTER,
	.callee_saved = 0x3ff80000, /* X19 to X29 */
	.address_mask = (1ULL << 48) - 1,
	.signal_return_code = 0xd4000001d2801168, /* mov x8, #139; svc #0 */
	.signal_registers = 128 + 176 + 8, /* A siginfo_t, the start of a ucontext_t, and fault_address. */
	.page_size = 4096,
	.from_perf = { 0,  1,  2,  3,  4,  5,  6,  7,	     8,	       9,	 10,
		       11, 12, 13, 14, 15, 16, 17, 18,	     19,       20,	 21,
		       22, 23, 24, 25, 26, 27, 28, ARM64_FP, ARM64_LR, ARM64_SP, REGISTER_PC },
	.perf_link = ARM64_LR,
};

const struct arch arch_arm64 = {
	.names = (const char *const[]){ "aarch64*", "arm64", NULL },
	.elf_machine = EM_AARCH64,
	.kernel_image_start = 0xffff000000000000,
	.kernel_image_end = 0xffffffffffff0000,
	.kernel_lies_among_modules = true,
	.kaslr_step = 2 << 20,
	.raw_kernel = { "ARM\x64", 56, arm64_place_raw_kernel },
	.guest_flag_outlasts_exit = true,
	.kvm_modules = (const char *const[]){ NULL },
	.perf_unwinding_registers = (1ULL << 33) - 1,
	.perf_leaf_registers = 1ULL << ARM64_LR,
	.unwinding = &unwinding,
	.exits = &arm64_exits,
	.instructions = &arm64_instructions,
};
