#include "host/symbols/decoder.h"

#include "host/base/library.h"

#include <capstone/capstone.h>
#include <elf.h>

struct decoder {
	void *library;
	csh handle;
	cs_insn *instruction;
	__typeof__(cs_disasm_iter) *step;
};

struct error *decoder_create(unsigned machine, struct decoder **ret)
{
	struct decoder decoder = { 0 };
	cs_arch architecture = machine == EM_AARCH64 ? CS_ARCH_ARM64 : CS_ARCH_X86;
	cs_mode mode = machine == EM_AARCH64 ? CS_MODE_ARM : machine == EM_386 ? CS_MODE_32 : CS_MODE_64;

	TRY(library_load("libcapstone.so." G_STRINGIFY(CS_API_MAJOR), "libcapstone-dev", &decoder.library));
	if ((machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) ||
	    LIBRARY_CALL(decoder.library, cs_open)(architecture, mode, &decoder.handle))
		return error_new("only x86 and arm64 instructions can be decoded");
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

size_t decoder_step(struct decoder *decoder, struct cursor *code)
{
	const uint8_t *bytes = code->data + code->pos;
	size_t left = cursor_left(code);

	if (!decoder->step(decoder->handle, &bytes, &left, &(uint64_t){ 0 }, decoder->instruction))
		return 0;
	cursor_take(code, decoder->instruction->size);
	return decoder->instruction->size;
}
