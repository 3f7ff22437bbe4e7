#include "guest/arch/x86_64/x86_64.h"

#include "guest/arch/x86_64/bpf/registers.h"
#include "guest/arch/x86_64/program_recovery.h"
#include "guest/arch/x86_64/ram_layouts.h"
#include "host/arch/x86/registers.h"

static struct page_entry decode_entry(uint64_t entry)
{
	return (struct page_entry){
		.gpa = entry & PTE_FRAME_MASK,
		.present = entry & PTE_PRESENT,
		.writable = entry & PTE_WRITABLE,
		.executable = !(entry & PTE_NO_EXECUTE),
		.is_huge = entry & PTE_HUGE,
	};
}

/* KVM numbers the first eight registers as instructions do, which is not DWARF's order. */
static struct registers capture_registers(const struct capture *capture, uint64_t pc)
{
	static const uint8_t first_eight[] = {
		X86_AX, X86_CX, X86_DX, X86_BX, X86_SP, X86_BP, X86_SI, X86_DI
	};
	struct registers registers = { 0 };

	for (unsigned i = 0; i < X86_REGISTERS; i++) {
		if (i != KVM_REG_SP || capture->flags & CAPTURE_HAS_SP)
			registers_set(&registers, i < G_N_ELEMENTS(first_eight) ? first_eight[i] : i,
				      capture->registers[i]);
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
	.sp_finder = &x86_64_sp_finder,
	.linux_arch = &x86_64_linux_arch,
};
