#include "guest/runtimes/hotspot.h"

#include "guest/memory/ram.h"

/* A block starts with its length and whether it is in use. A CodeBlob follows, then its tables, then its
 * code. */
enum {
	BLOCK_ALIGNMENT = 64,
	HEADER_SIZE = 2 * BLOCK_ALIGNMENT,
	MAX_TABLES_SIZE = 64 << 10,
};

bool hotspot_is_in(const struct guest_file *file)
{
	return g_str_has_suffix(file->path, "/libjvm.so");
}

/* Up to Java 22 the blob has its code's start and end. Later it has their offsets, after a shorter length. */
static bool is_block_of(struct cursor header, uint64_t block, uint64_t start, uint64_t end)
{
	bool is_short = header.data[4] == 1;
	uint64_t blob = block + (is_short ? 8 : 16);

	if (!is_short && header.data[8] != 1)
		return false;
	for (uint32_t at = 8; at < HEADER_SIZE; at += 4) {
		if ((at < BLOCK_ALIGNMENT && cursor_peek_u64(&header, at, 0) == start &&
		     cursor_peek_u64(&header, at + 8, 0) == end) ||
		    (blob + cursor_peek_u32(&header, at, 0) == start &&
		     blob + cursor_peek_u32(&header, at + 4, 0) == end))
			return true;
	}
	return false;
}

bool hotspot_has_code(const struct address_space *space, uint64_t start, uint64_t end)
{
	uint8_t bytes[GUEST_PAGE + HEADER_SIZE];

	for (uint64_t top = start & -(uint64_t)BLOCK_ALIGNMENT; start - top < MAX_TABLES_SIZE;
	     top -= GUEST_PAGE) {
		address_space_read(space, top - GUEST_PAGE, bytes, sizeof(bytes));
		for (size_t at = GUEST_PAGE; at; at -= BLOCK_ALIGNMENT) {
			if (is_block_of(cursor_make(bytes + at, HEADER_SIZE, false), top - GUEST_PAGE + at,
					start, end))
				return true;
		}
	}
	return false;
}
