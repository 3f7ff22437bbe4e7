/* Linux's Image for arm64, which says neither where it was linked nor where its relocations are. */
#include "host/arch/arm64/arm64.h"

#include <elf.h>
#include <glib.h>
#include <string.h>

enum {
	LINK_ALIGNMENT_BITS = 27, /* From Linux 5.8 on. An image is smaller than that. */
	WORD = sizeof(uint64_t),
};

static uint64_t word_at(const uint8_t *bytes, size_t index)
{
	uint64_t word;

	memcpy(&word, bytes + index * WORD, WORD);
	return GUINT64_FROM_LE(word);
}

/* Most of its words that could be a kernel's address point into itself. The one that outvotes all others
 * wins. */
static uint64_t find_link_address(const uint8_t *bytes, size_t count)
{
	uint64_t leader = 0, lead = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t word = word_at(bytes, i), area = word >> LINK_ALIGNMENT_BITS;
		if (word >> 48 != 0xffff || word >> 32 == UINT32_MAX)
			continue;
		leader = lead ? leader : area;
		lead += area == leader ? 1 : -1;
	}
	return leader << LINK_ALIGNMENT_BITS;
}

/* Unless its relocations are packed, its pointers are 0 until an Elf64_Rela gives them. */
uint64_t arm64_place_raw_kernel(uint8_t *bytes, size_t size)
{
	size_t count = size / WORD;
	uint64_t address = find_link_address(bytes, count);

	for (size_t i = 0; i + 2 < count; i++) {
		uint64_t place = word_at(bytes, i) - address;
		if (word_at(bytes, i + 1) == R_AARCH64_RELATIVE && place < i * WORD && place % WORD == 0)
			memcpy(bytes + place, bytes + (i + 2) * WORD, WORD);
	}
	return address;
}
