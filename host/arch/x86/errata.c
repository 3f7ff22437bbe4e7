#include "host/arch/x86/errata.h"

#include <glib.h>

static const struct {
	const char *bytes, *name;
} lacking[] = {
	{ "\x0f\x01\xc6", "wrmsrns" },	     { "\x0f\x01\xe8", "serialize" },
	{ "\x0f\x01\xee", "rdpkru" },	     { "\x0f\x01\xef", "wrpkru" },
	{ "\x0f\x01\xfa", "monitorx" },	     { "\x0f\x01\xfb", "mwaitx" },
	{ "\x0f\x01\xfc", "clzero" },	     { "\x0f\x01\xfd", "rdpru" },
	{ "\x0f\x01\xfe", "invlpgb" },	     { "\x0f\x01\xff", "tlbsync" },
	{ "\x66\x0f\x01\xcc", "tdcall" },    { "\x66\x0f\x01\xcf", "seamcall" },
	{ "\xf2\x0f\x01\xfe", "rmpupdate" }, { "\xf2\x0f\x01\xff", "pvalidate" },
	{ "\xf3\x0f\x01\xd9", "vmgexit" },   { "\xf3\x0f\x01\xfe", "rmpadjust" },
	{ "\xf3\x0f\x01\xff", "psmash" },    { "\xf3\x0f\x09", "wbnoinvd" },
};

const char *x86_errata_name(struct cursor code, size_t *ret_size)
{
	for (size_t i = 0; i < G_N_ELEMENTS(lacking); i++) {
		size_t size = strlen(lacking[i].bytes);
		if (size <= cursor_left(&code) && !memcmp(code.data + code.pos, lacking[i].bytes, size)) {
			*ret_size = size;
			return lacking[i].name;
		}
	}
	return NULL;
}

/* Capstone drops the prefix of an instruction that it does not know, and decodes the unprefixed one. */
static bool overlooks_prefix(const cs_insn *decoded, struct x86_encoding encoding)
{
	switch (encoding.group) {
	case 0x01:
		return encoding.prefix > 0x66 || (encoding.prefix && !decoded->detail->x86.op_count);
	case 0xae:
		return encoding.prefix > 0x66 && !strstr(decoded->mnemonic, "sbase");
	case 0xc7:
		return encoding.prefix > 0x66 && decoded->id != X86_INS_VMXON;
	default:
		return false;
	}
}

/* With AVX-512's upper registers, capstone takes an ordinary index register for a vector. */
static bool has_false_index(const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	for (size_t i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];
		if (operand->type == X86_OP_MEM && operand->mem.index >= X86_REG_XMM0 &&
		    operand->mem.index <= X86_REG_ZMM31)
			return !strstr(decoded->mnemonic, "gather") && !strstr(decoded->mnemonic, "scatter");
	}
	return false;
}

bool x86_errata_is_misread(const cs_insn *decoded, struct x86_encoding encoding)
{
	bool is_cldemote = encoding.group == 0x1c;

	return encoding.size && (encoding.size != decoded->size || is_cldemote ||
				 overlooks_prefix(decoded, encoding) || has_false_index(decoded));
}
