#include "host/symbols/decoder.h"

#include "host/arch/arch.h"
#include "host/base/library.h"

#include <capstone/capstone.h>

struct decoder {
	const struct arch_instructions *arch;
	void *library;
	csh handle;
	cs_insn *instruction;
	__typeof__(cs_disasm_iter) *step;
};

struct error *decoder_create(unsigned machine, struct decoder **ret)
{
	const struct arch_instructions *arch = arch_of_elf(machine)->instructions;
	struct decoder decoder = { arch };

	TRY(library_load("libcapstone.so." G_STRINGIFY(CS_API_MAJOR), "libcapstone" G_STRINGIFY(CS_API_MAJOR),
			 &decoder.library));
	if (!arch || LIBRARY_CALL(decoder.library, cs_open)((cs_arch)arch->capstone_arch,
							    (cs_mode)arch->capstone_mode, &decoder.handle))
		return error_new("only " ARCH_NAMES " instructions can be decoded");
	LIBRARY_CALL(decoder.library, cs_option)(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (arch->has_two_syntaxes)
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
	if (decoder->arch->has_two_syntaxes)
		LIBRARY_CALL(decoder->library, cs_option)
	(decoder->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_INTEL);
}

struct instruction decoder_read(struct decoder *decoder, struct cursor *code, uint64_t address)
{
	const uint8_t *bytes = code->data + code->pos;
	size_t left = cursor_left(code);
	bool is_decoded = decoder->step(decoder->handle, &bytes, &left, &address, decoder->instruction);
	struct instruction found = decoder->arch->read(*code, is_decoded ? decoder->instruction : NULL);

	cursor_take(code, found.size);
	return found;
}

size_t decoder_step(struct decoder *decoder, struct cursor *code)
{
	return decoder_read(decoder, code, 0).size;
}
