#include "host/symbols/kernel_fit.h"

#include "host/base/library.h"

#include <capstone/capstone.h>

/* The kernel patches some of its instructions at boot, so not every sample fits even the right slide. */
enum {
	STEP = 2 << 20,
	STEPS = 512,
	FEWEST_ADDRESSES = 16,
	MOST_ADDRESSES = 256,
	FITTING_PERCENT = 85,
	LONGEST_FUNCTION = 64 << 10,
	LONGEST_INSTRUCTION = 15,
};

/* capstone takes milliseconds to load, and few reports need it. */
struct decoder {
	csh handle;
	cs_insn *instruction;
	__typeof__(cs_disasm_iter) *step;
};

static const uint8_t *code_at(const struct elf_file *file, uint64_t address, size_t size)
{
	size_t file_size = 0;
	const uint8_t *bytes = (const uint8_t *)elf_rawfile(file->elf, &file_size);

	for (size_t i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		uint64_t within = address - segment->p_vaddr;
		if (within < segment->p_filesz && segment->p_offset < file_size &&
		    within < file_size - segment->p_offset && size <= file_size - segment->p_offset - within)
			return bytes + segment->p_offset + within;
	}
	return NULL;
}

static bool starts_instruction(const struct decoder *decoder, const struct kernel_symbols *kernel,
			       uint64_t address)
{
	uint64_t local = address - kernel->text.start + kernel->text.origin, start;

	if (!symtab_find(kernel->text.symbols, local, &start) || local - start > LONGEST_FUNCTION)
		return false;
	size_t size = local - start + LONGEST_INSTRUCTION;
	uint64_t at = address - (local - start);
	const uint8_t *code = code_at(kernel->image->file, at, size);
	/* Padding between functions is all one-byte instructions, and would fit anything. */
	if (!code || code[local - start] == 0xcc || code[local - start] == 0x90)
		return false;
	while (at < address && decoder->step(decoder->handle, &code, &size, &at, decoder->instruction))
		continue;
	return at == address;
}

static bool slide_fits(const struct decoder *decoder, const struct kernel_symbols *kernel,
		       const GArray *addresses, uint64_t slide)
{
	size_t count = MIN(addresses->len, MOST_ADDRESSES), misses = 0;

	for (size_t i = 0; i < count && misses * 100 <= count * (100 - FITTING_PERCENT); i++)
		misses += !starts_instruction(decoder, kernel,
					      g_array_index(addresses, uint64_t, i * addresses->len / count) -
						      slide);
	return misses * 100 <= count * (100 - FITTING_PERCENT);
}

enum kernel_fit kernel_fit_slide(const struct kernel_symbols *kernel, const GArray *addresses, uint64_t *ret)
{
	const struct elf_file *file = kernel->image->file;
	struct decoder decoder = { 0 };
	void *library;
	size_t fits = 0;

	if (file->header.e_machine != EM_X86_64 || addresses->len < FEWEST_ADDRESSES ||
	    !code_at(file, kernel->text.start, 1) ||
	    error_discard(
		    library_load("libcapstone.so." G_STRINGIFY(CS_API_MAJOR), "libcapstone-dev", &library)) ||
	    LIBRARY_CALL(library, cs_open)(CS_ARCH_X86, CS_MODE_64, &decoder.handle))
		return FIT_UNKNOWN;
	decoder.instruction = LIBRARY_CALL(library, cs_malloc)(decoder.handle);
	decoder.step = LIBRARY_CALL(library, cs_disasm_iter);
	for (uint64_t slide = 0; slide < (uint64_t)STEPS * STEP; slide += STEP) {
		if (slide_fits(&decoder, kernel, addresses, slide)) {
			*ret = slide;
			fits++;
		}
	}
	LIBRARY_CALL(library, cs_free)(decoder.instruction, 1);
	LIBRARY_CALL(library, cs_close)(&decoder.handle);
	return fits == 1 ? FIT_FOUND : fits ? FIT_UNKNOWN : FIT_NONE;
}
