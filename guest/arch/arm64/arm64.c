#include "guest/arch/arm64/arm64.h"

#include "guest/arch/arm64/bare_walk.h"
#include "host/arch/arm64/arm64.h"

enum entry_bit {
	VALID = 0,
	NOT_A_BLOCK = 1,
	READ_ONLY = 7,
	BECOMES_WRITABLE = 51, /* At the first write. */
	NOT_FOR_KERNEL_CODE = 53,
	NO_KERNEL_CODE_BELOW = 59,
	READ_ONLY_BELOW = 62,
};

static bool has(uint64_t entry, enum entry_bit bit)
{
	return entry >> bit & 1;
}

static struct page_entry decode_entry(uint64_t entry, struct paging_shape shape, bool is_lowest)
{
	bool is_table = !is_lowest && has(entry, NOT_A_BLOCK);

	return (struct page_entry){
		.gpa = frame_address(entry, shape),
		.present = has(entry, VALID),
		.writable = is_table ? !has(entry, READ_ONLY_BELOW)
				     : !has(entry, READ_ONLY) || has(entry, BECOMES_WRITABLE),
		.executable = !has(entry, is_table ? NO_KERNEL_CODE_BELOW : NOT_FOR_KERNEL_CODE),
		.is_huge = !is_table,
	};
}

static const struct arch *capture_arch(const struct capture *capture)
{
	return &arch_arm64;
}

static struct registers capture_registers(const struct capture *capture, uint64_t pc)
{
	struct registers registers = { 0 };

	for (unsigned i = 0; i < KVM_REG_SP + !!(capture->flags & CAPTURE_HAS_SP); i++)
		registers_set(&registers, i, capture->registers[i]);
	registers_set(&registers, REGISTER_PC, pc);
	return registers;
}

const struct guest_arch arm64_guest_arch = {
	.paging = &(const struct paging_format){ decode_entry },
	.sp_register = KVM_REG_SP,
	.fp_register = KVM_REG_FP,
	.capture_registers = capture_registers,
	.capture_arch = capture_arch,
	.bare_walker = &arm64_bare_walker,
	.exception_argument = 1,
	.loads_assertion = arm64_loads_assertion,
	.linux_arch = &arm64_linux_arch,
};
