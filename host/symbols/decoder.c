#include "host/symbols/decoder.h"

#include "host/base/library.h"
#include "host/symbols/x86_errata.h"

#include <elf.h>

struct decoder {
	unsigned machine;
	void *library;
	csh handle;
	cs_insn *instruction;
	__typeof__(cs_disasm_iter) *step;
};

struct error *decoder_create(unsigned machine, struct decoder **ret)
{
	struct decoder decoder = { machine };
	cs_arch architecture = machine == EM_AARCH64 ? CS_ARCH_ARM64 : CS_ARCH_X86;
	cs_mode mode = machine == EM_AARCH64 ? CS_MODE_ARM : machine == EM_386 ? CS_MODE_32 : CS_MODE_64;

	TRY(library_load("libcapstone.so." G_STRINGIFY(CS_API_MAJOR), "libcapstone-dev", &decoder.library));
	if ((machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) ||
	    LIBRARY_CALL(decoder.library, cs_open)(architecture, mode, &decoder.handle))
		return error_new("only x86 and arm64 instructions can be decoded");
	LIBRARY_CALL(decoder.library, cs_option)(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (architecture == CS_ARCH_X86)
		LIBRARY_CALL(decoder.library, cs_option)(decoder.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	decoder.instruction = LIBRARY_CALL(decoder.library, cs_malloc)(decoder.handle);
	decoder.step = LIBRARY_CALL(decoder.library, cs_disasm_iter);
	*ret = g_memdup2(&decoder, sizeof(decoder));
	return NULL;
}

void decoder_destroy(struct decoder *decoder)
{
	LIBRARY_CALL(decoder->library, cs_free)(decoder->instruction, 1);
	LIBRARY_CALL(decoder->library, cs_close)(&decoder->handle);
	g_free(decoder);
}

void decoder_use_intel_syntax(struct decoder *decoder)
{
	if (decoder->machine != EM_AARCH64)
		LIBRARY_CALL(decoder->library, cs_option)
	(decoder->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_INTEL);
}

static bool is_in_group(const cs_insn *decoded, cs_group_type group)
{
	return memchr(decoded->detail->groups, (int)group, decoded->detail->groups_count);
}

static void find_x86_target(const cs_insn *decoded, struct instruction *ret)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	for (size_t i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];
		if (operand->type == X86_OP_IMM && is_in_group(decoded, CS_GRP_BRANCH_RELATIVE)) {
			ret->has_target = ret->is_branch = true;
			ret->target = (uint64_t)operand->imm;
		} else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP &&
			   !operand->mem.segment) {
			ret->has_target = true;
			ret->target = decoded->address + decoded->size + (uint64_t)operand->mem.disp;
		}
	}
}

static void find_arm64_target(const cs_insn *decoded, struct instruction *ret)
{
	const cs_arm64 *arm64 = &decoded->detail->arm64;

	ret->is_branch = is_in_group(decoded, CS_GRP_BRANCH_RELATIVE);
	ret->has_target = (ret->is_branch || decoded->id == ARM64_INS_ADR) && arm64->op_count &&
			  arm64->operands[arm64->op_count - 1].type == ARM64_OP_IMM;
	if (ret->has_target)
		ret->target = (uint64_t)arm64->operands[arm64->op_count - 1].imm;
}

/* Fills in the decoder's instruction. */
static bool decode(struct decoder *decoder, struct cursor code, uint64_t address)
{
	const uint8_t *bytes = code.data + code.pos;
	size_t left = cursor_left(&code);

	return decoder->step(decoder->handle, &bytes, &left, &address, decoder->instruction);
}

static struct instruction read_x86(struct decoder *decoder, struct cursor code, uint64_t address)
{
	struct x86_encoding encoding = x86_encoding_read(code, decoder->machine == EM_X86_64);
	const cs_insn *decoded = decoder->instruction;
	struct instruction found = { encoding.size };

	found.mnemonic = x86_errata_name(code, &found.size);
	if (found.mnemonic) {
		found.operands = "";
	} else if (decode(decoder, code, address) && !x86_errata_is_misread(decoded, encoding)) {
		found = (struct instruction){ decoded->size, decoded->mnemonic, decoded->op_str };
		find_x86_target(decoded, &found);
	}
	return found;
}

static struct instruction read_arm64(struct decoder *decoder, struct cursor code, uint64_t address)
{
	const cs_insn *decoded = decoder->instruction;

	if (!decode(decoder, code, address))
		return (struct instruction){ cursor_left(&code) >= 4 ? 4 : 0 };
	struct instruction found = { decoded->size, decoded->mnemonic, decoded->op_str };
	find_arm64_target(decoded, &found);
	return found;
}

struct instruction decoder_read(struct decoder *decoder, struct cursor *code, uint64_t address)
{
	struct instruction found =
		(decoder->machine == EM_AARCH64 ? read_arm64 : read_x86)(decoder, *code, address);

	cursor_take(code, found.size);
	return found;
}

size_t decoder_step(struct decoder *decoder, struct cursor *code)
{
	return decoder_read(decoder, code, 0).size;
}
