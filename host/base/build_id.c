#include "host/base/build_id.h"

#include "host/base/cursor.h"

#include <elf.h>
#include <glib.h>

struct build_id build_id_make(const void *bytes, size_t size)
{
	struct build_id id = { 0 };

	size = MIN(size, BUILD_ID_MAX);
	for (size_t i = 0; bytes && i < size; i++) {
		id.bytes[i] = ((const uint8_t *)bytes)[i];
		if (id.bytes[i])
			id.size = (uint8_t)size;
	}
	return id;
}

struct build_id build_id_from_notes(const void *notes, size_t size)
{
	struct cursor cur = cursor_make(notes, size, false);

	while (cursor_left(&cur) && !cur.overrun) {
		uint64_t name_size = cursor_u32(&cur), id_size = cursor_u32(&cur), type = cursor_u32(&cur);
		const uint8_t *name = cursor_take(&cur, (name_size + 3) & ~3ULL);
		const uint8_t *id = cursor_take(&cur, (id_size + 3) & ~3ULL);
		if (name && type == NT_GNU_BUILD_ID && name_size == sizeof("GNU") &&
		    !memcmp(name, "GNU", name_size))
			return build_id_make(id, id_size);
	}
	return (struct build_id){ 0 };
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && !memcmp(a->bytes, b->bytes, BUILD_ID_MAX);
}

bool build_id_contradicts(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && !build_id_matches(a, b);
}

struct build_id_text build_id_format(const struct build_id *id)
{
	struct build_id_text text = { "" };

	for (size_t i = 0; i < id->size; i++)
		g_snprintf(text.hex + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

/* Those of its vDSOs come before its own. */
size_t build_id_find_kernel_note(const uint8_t *bytes, size_t size)
{
	static const char start[] = "\4\0\0\0\24\0\0\0\3\0\0\0GNU";
	size_t last = 0;

	for (const uint8_t *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), start, sizeof(start)));
	     at++)
		last = (size_t)(at - bytes);
	return last + BUILD_ID_NOTE_SIZE <= size ? last : 0;
}
