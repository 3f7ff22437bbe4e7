/* Fields that several kinds of note have in their payloads. */
#pragma once

#include "host/base/build_id.h"
#include "host/base/bytes.h"
#include "host/base/cursor.h"

static inline void note_put_build_id(GByteArray *out, const struct build_id *id)
{
	bytes_put_u8(out, id->size);
	bytes_put(out, id->bytes, id->size);
}

static inline struct build_id note_read_build_id(struct cursor *cur)
{
	uint8_t size = cursor_u8(cur);

	return build_id_make(cursor_take(cur, size), size);
}
