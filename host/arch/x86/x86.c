#include "host/arch/x86/x86.h"

#include "host/arch/unwinding.h"
#include "host/arch/x86/registers.h"

#include <elf.h>
#include <glib.h>

#ifdef __x86_64__
#include <cpuid.h>

/* "VENDOR,FAMILY,MODEL,STEPPING". perf kvm stat takes the vendor from it. */
static char *read_cpu_id(void)
{
	unsigned vendor[4] = { 0 }, signature, unused;

	__cpuid(0, unused, vendor[0], vendor[2], vendor[1]);
	__cpuid(1, signature, unused, unused, unused);
	return g_strdup_printf("%s,%u,%u,%u", (const char *)vendor,
			       (signature >> 8 & 0xf) + (signature >> 20 & 0xff),
			       (signature >> 4 & 0xf) | (signature >> 12 & 0xf0), signature & 0xf);
}
#endif

static bool calls(struct cursor code, uint64_t return_address, uint64_t target)
{
	return cursor_u8(&code) == 0xe8 && return_address + (uint64_t)(int32_t)cursor_u32(&code) == target;
}

static const struct arch_unwinding unwinding = {
	.register_count = X86_REGISTERS,
	.sp = X86_SP,
	.fp = X86_BP,
	.link = NO_REGISTER,
	.pc_column = 16,
	.callee_saved = 1 << X86_BX | 1 << X86_BP | 0xf << X86_R12,
	.address_mask = UINT64_MAX,
	.frame_record_is_on_top = true,
	.calls = calls,
	.call_size = 5,
	.page_size = 4096,
	/* The flags and the segment registers come between RIP and R8. */
	.from_perf = { X86_AX, X86_BX, X86_CX, X86_DX, X86_SI, X86_DI, X86_BP, X86_SP, REGISTER_PC,
		       [9 ... 15] = NO_REGISTER, X86_R8, X86_R9, X86_R10, X86_R11, X86_R12, X86_R13, X86_R14,
		       X86_R15, [24 ... REGISTER_PC] = NO_REGISTER },
};

static const char *const kvm_modules[] = { "kvm_amd", "kvm_intel", NULL };

/*
 * The same for both tables, since uname says i686 under linux32 on a 64-bit kernel. Kernels before 4.20 have
 * entry trampolines. Before 6.7 a sample has the guest's CPL of some earlier exit (547c91929f43).
 */
#define KERNEL_FACTS                                                                             \
	.kernel_image_start = 0xffffffff80000000, .kernel_image_end = 0xffffffffc0000000,        \
	.kaslr_step = 2 << 20, .entry_trampolines = { 0xfffffe0000006000, 0x2c000, 4096, 8192 }, \
	.guest_mode_fixed_in = "6.7", .kvm_modules = kvm_modules, .exits = &x86_exits

const struct arch arch_x86_64 = {
	.names = (const char *const[]){ "x86_64", "amd64", NULL },
	.elf_machine = EM_X86_64,
	.compat_elf_machine = EM_386,
	KERNEL_FACTS,
	.perf_unwinding_registers = 0xff01ff,
#ifdef __x86_64__
	.read_cpu_id = read_cpu_id,
#endif
	.unwinding = &unwinding,
	.instructions = &x86_64_instructions,
};

const struct arch arch_i386 = {
	.names = (const char *const[]){ "i?86", "x86", NULL },
	.elf_machine = EM_386,
	KERNEL_FACTS,
	.perf_unwinding_registers = 0x1ff,
	.instructions = &i386_instructions,
};
