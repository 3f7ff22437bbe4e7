#include "guest/arch/x86_64/its_thunks.h"

#include "guest/arch/x86_64/branches.h"

enum {
	HALF_CACHE_LINE = 32,
};

/* jmp *%REGISTER; int3 */
bool is_its_thunk(const uint8_t code[ITS_THUNK_SIZE])
{
	const uint8_t *jump = code + (code[0] == 0x41);

	return jump[0] == OPCODE_INDIRECT && jump[1] >> 3 == 0x1c && jump[2] == OPCODE_INT3;
}

/* The lower half of a cache line is the unsafe one, and holds only traps. The name is that of the kernel's
 * own thunks, less their register. */
const char *its_name_thunk_page(struct page_walker *space, uint64_t gva)
{
	uint8_t code[HALF_CACHE_LINE + ITS_THUNK_SIZE];

	if (!page_walker_read(space, gva, code, sizeof(code)))
		return NULL;
	for (size_t i = 0; i < HALF_CACHE_LINE; i++)
		if (code[i] != OPCODE_INT3)
			return NULL;
	return is_its_thunk(code + HALF_CACHE_LINE) ? "__x86_indirect_its_thunk" : NULL;
}
