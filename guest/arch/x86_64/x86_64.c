#include "guest/arch/x86_64/x86_64.h"

#include "guest/arch/x86_64/bare_walk.h"
#include "guest/arch/x86_64/bpf/registers.h"
#include "guest/arch/x86_64/program_recovery.h"
#include "guest/arch/x86_64/ram_layouts.h"
#include "host/arch/x86/registers.h"
#include "host/arch/x86/x86.h"

static struct page_entry decode_entry(uint64_t entry, struct paging_shape shape, bool is_lowest)
{
	return (struct page_entry){
		.gpa = entry & PTE_FRAME_MASK,
		.present = entry & PTE_PRESENT,
		.writable = entry & PTE_WRITABLE,
		.executable = !(entry & PTE_NO_EXECUTE),
		.is_huge = entry & PTE_HUGE,
	};
}

/* The host's own 32-bit programs are not unwound, so its table for them has no such part. */
static const struct arch protected_mode = {
	.elf_machine = EM_386,
	.unwinding =
		&(const struct arch_unwinding){
			.register_count = 8,
			.sp = KVM_REG_SP,
			.fp = KVM_REG_BP,
			.link = NO_REGISTER,
			.pc_column = 8,
			.callee_saved = 0xe8, /* EBX, EBP, ESI and EDI. */
			.address_mask = UINT32_MAX,
			.frame_record_is_on_top = true,
			.page_size = GUEST_PAGE,
		},
};

static const struct arch *capture_arch(const struct capture *capture)
{
	return capture->flags & CAPTURE_NOT_LONG_MODE ? &protected_mode : &arch_x86_64;
}

unsigned x86_dwarf_register(unsigned encoded, bool is_32_bit)
{
	static const uint8_t first_eight[] = {
		X86_AX, X86_CX, X86_DX, X86_BX, X86_SP, X86_BP, X86_SI, X86_DI
	};

	return !is_32_bit && encoded < G_N_ELEMENTS(first_eight) ? first_eight[encoded] : encoded;
}

static struct registers capture_registers(const struct capture *capture, uint64_t pc)
{
	const struct arch_unwinding *cpu = capture_arch(capture)->unwinding;
	struct registers registers = { 0 };

	for (unsigned i = 0; i < cpu->register_count; i++) {
		if (i != KVM_REG_SP || capture->flags & CAPTURE_HAS_SP)
			registers_set(&registers,
				      x86_dwarf_register(i, capture->flags & CAPTURE_NOT_LONG_MODE),
				      capture->registers[i] & cpu->address_mask);
	}
	registers_set(&registers, REGISTER_PC, pc);
	return registers;
}

const struct guest_arch x86_64_guest_arch = {
	.paging = &(const struct paging_format){ decode_entry },
	.try_ram_layout = pc_try_ram_layout,
	.firmware_end = 1 << 20, /* Real mode and the BIOS. */
	.sp_register = X86_SP,
	.fp_register = X86_BP,
	.capture_registers = capture_registers,
	.capture_arch = capture_arch,
	.bare_walker = &x86_bare_walker,
	.loads_assertion = x86_loads_assertion,
	.sp_finder = &x86_64_sp_finder,
	.linux_arch = &x86_64_linux_arch,
};
