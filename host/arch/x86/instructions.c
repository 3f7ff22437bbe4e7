#include "host/arch/x86/errata.h"
#include "host/arch/x86/x86.h"

#include <elf.h>

static void find_target(const cs_insn *decoded, struct instruction *ret)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	bool is_relative =
		memchr(decoded->detail->groups, CS_GRP_BRANCH_RELATIVE, decoded->detail->groups_count);

	for (size_t i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];
		if (operand->type == X86_OP_IMM && is_relative) {
			ret->has_target = ret->is_branch = true;
			ret->target = (uint64_t)operand->imm;
		} else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP &&
			   !operand->mem.segment) {
			ret->has_target = true;
			ret->target = decoded->address + decoded->size + (uint64_t)operand->mem.disp;
		}
	}
}

static struct instruction read_in_mode(struct cursor code, const cs_insn *decoded, bool is_64_bit)
{
	struct x86_encoding encoding = x86_encoding_read(code, is_64_bit);
	struct instruction found = { encoding.size };

	found.mnemonic = x86_errata_name(code, &found.size);
	if (found.mnemonic) {
		found.operands = "";
	} else if (decoded && !x86_errata_is_misread(decoded, encoding)) {
		found = (struct instruction){ decoded->size, decoded->mnemonic, decoded->op_str };
		find_target(decoded, &found);
	}
	return found;
}

static struct instruction read_64_bit(struct cursor code, const cs_insn *decoded)
{
	return read_in_mode(code, decoded, true);
}

static struct instruction read_32_bit(struct cursor code, const cs_insn *decoded)
{
	return read_in_mode(code, decoded, false);
}

static bool skip_bytes(struct cursor *code, const char *bytes)
{
	struct cursor rest = *code;
	const uint8_t *found = cursor_take(&rest, strlen(bytes));

	if (!found || memcmp(found, bytes, strlen(bytes)) != 0)
		return false;
	*code = rest;
	return true;
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static uint64_t plt_slot(struct cursor code, uint64_t address)
{
	skip_bytes(&code, "\xf3\x0f\x1e\xfa");
	skip_bytes(&code, "\xf2");
	if (!skip_bytes(&code, "\xff\x25"))
		return 0;
	int32_t distance = (int32_t)cursor_u32(&code);
	return address + code.pos + (uint64_t)(int64_t)distance;
}

const struct arch_instructions x86_64_instructions = {
	.capstone_arch = CS_ARCH_X86,
	.capstone_mode = CS_MODE_64,
	.has_two_syntaxes = true,
	.read = read_64_bit,
	.plt_slot = plt_slot,
	.irelative_relocation = R_X86_64_IRELATIVE,
	.padding = "\xcc\x90", /* int3, nop */
};

const struct arch_instructions i386_instructions = {
	.capstone_arch = CS_ARCH_X86,
	.capstone_mode = CS_MODE_32,
	.has_two_syntaxes = true,
	.read = read_32_bit,
};
