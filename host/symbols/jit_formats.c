#include "host/symbols/jit_formats.h"

#include <fnmatch.h>

enum {
	DUMP_MAGIC = 0x4a695444,
	HEADER_SIZE_AT = 8,
	RECORD_HEADER_SIZE = 16,
	JIT_CODE_LOAD = 0,
	JIT_CODE_MOVE = 1,
};

bool jit_map_next(struct text_lines *lines, struct jit_function *ret, size_t *first_bad_line)
{
	uint64_t size;

	for (lines->last_word = 3; text_lines_next(lines);) {
		if (lines->word_count == 3 && word_parse_hex(lines->words[0], &ret->start) &&
		    word_parse_hex(lines->words[1], &size) &&
		    !__builtin_add_overflow(ret->start, size, &ret->end)) {
			ret->name = g_strchomp(lines->words[2]);
			ret->code = NULL;
			return true;
		}
		if (!*first_bad_line)
			*first_bad_line = lines->number;
	}
	return false;
}

bool jit_dump_has_name(const char *name)
{
	return !fnmatch("jit-*.dump", name, 0);
}

bool jit_dump_skip_header(struct cursor *dump)
{
	uint32_t size = cursor_peek_u32(dump, HEADER_SIZE_AT, UINT32_MAX);

	return cursor_peek_u32(dump, 0, 0) == DUMP_MAGIC && size && size <= cursor_left(dump) &&
	       cursor_take(dump, size);
}

static bool read_record(struct cursor record, struct jit_function *ret)
{
	uint32_t kind = cursor_u32(&record);

	/* Its size, its time, the pid and tid, and the address once more. */
	cursor_take(&record, 4 + 8 + 8 + 8 + (kind == JIT_CODE_MOVE ? 8 : 0));
	ret->start = cursor_u64(&record);
	uint64_t size = cursor_u64(&record);
	cursor_u64(&record);
	ret->name = kind == JIT_CODE_LOAD ? cursor_string(&record) : "";
	ret->code = kind == JIT_CODE_LOAD ? cursor_take(&record, size) : NULL;
	return kind <= JIT_CODE_MOVE && !record.overrun &&
	       !__builtin_add_overflow(ret->start, size, &ret->end);
}

bool jit_dump_next(struct cursor *dump, struct jit_function *ret)
{
	for (uint32_t size;
	     (size = cursor_peek_u32(dump, 4, 0)) >= RECORD_HEADER_SIZE && size <= cursor_left(dump);) {
		if (read_record(cursor_slice(dump, size, 1), ret))
			return true;
	}
	return false;
}
