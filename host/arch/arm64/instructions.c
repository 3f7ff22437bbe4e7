#include "host/arch/arm64/arm64.h"

#include <capstone/capstone.h>
#include <elf.h>

static struct instruction read_instruction(struct cursor code, const cs_insn *decoded)
{
	if (!decoded)
		return (struct instruction){ cursor_left(&code) >= 4 ? 4 : 0 };
	const cs_arm64 *arm64 = &decoded->detail->arm64;
	struct instruction found = { decoded->size, decoded->mnemonic, decoded->op_str };

	found.is_branch =
		memchr(decoded->detail->groups, CS_GRP_BRANCH_RELATIVE, decoded->detail->groups_count);
	found.has_target = (found.is_branch || decoded->id == ARM64_INS_ADR) && arm64->op_count &&
			   arm64->operands[arm64->op_count - 1].type == ARM64_OP_IMM;
	if (found.has_target)
		found.target = (uint64_t)arm64->operands[arm64->op_count - 1].imm;
	return found;
}

/* adrp x16, page; ldr x17, [x16, offset] */
static uint64_t plt_slot(struct cursor code, uint64_t address)
{
	uint32_t adrp = cursor_u32(&code), ldr = cursor_u32(&code);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;
	return (address & ~0xfffULL) + (((pages ^ sign) - sign) << 12) + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

const struct arch_instructions arm64_instructions = {
	.capstone_arch = CS_ARCH_ARM64,
	.capstone_mode = CS_MODE_ARM,
	.read = read_instruction,
	.plt_slot = plt_slot,
	.irelative_relocation = R_AARCH64_IRELATIVE,
};
