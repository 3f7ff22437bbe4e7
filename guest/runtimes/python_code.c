#include "guest/runtimes/python_code.h"

#include "host/base/intern.h"

enum {
	OBJECT_SIZE = 16, /* Where strings, bytes and code have their lengths. */
	STRING_STATE = 32,
	STRING_IS_COMPACT = 0x20,
	STRING_IS_ASCII = 0x40,
	BYTES_DATA = 32,
	FIRST_TRACEABLE_BEFORE = 16, /* How far before the instructions a code object has that member. */
	CODE_UNIT = 2,

	LONGEST_TEXT = 1000,
	MAX_TABLE_SIZE = 1 << 20,
	MAX_KEPT_SIZE = 32 << 20,
	KEY_WORDS = 3,
};

/* The kinds of entry in a table of locations. Lower ones stay on their line. */
enum {
	LOCATION_ONE_LINE = 10, /* With the next two: 0, 1 or 2 lines on. */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

struct code {
	uint64_t address; /* Of its line 0, or 0 if it could not be read. */
	int32_t first_line, first_traceable;
	uint64_t units;
	size_t table_size;
	uint8_t table[];
};

struct python_codes {
	struct runtime_names *names;
	struct intern keys;
	GPtrArray *all; /* By the id of their keys. */
	size_t size;
};

struct python_codes *python_codes_create(struct runtime_names *names)
{
	struct python_codes *codes = g_new(struct python_codes, 1);

	*codes = (struct python_codes){ names, .all = g_ptr_array_new_with_free_func(g_free) };
	intern_init(&codes->keys, KEY_WORDS, 0);
	return codes;
}

void python_codes_destroy(struct python_codes *codes)
{
	intern_deinit(&codes->keys);
	g_ptr_array_unref(codes->all);
	g_free(codes);
}

/* Six bits to a byte, the lowest first. The lowest of all is the sign. */
static int64_t read_line_delta(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its highest bit set. */
int64_t python_line(struct cursor table, int64_t first_line, uint64_t index)
{
	int64_t line = first_line;

	for (uint64_t end = 0; cursor_left(&table);) {
		uint8_t first = cursor_u8(&table), kind = first >> 3 & 0xf;
		if (!(first & 0x80))
			continue;
		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			line += read_line_delta(&table);
		else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
			line += kind - LOCATION_ONE_LINE;
		end += (first & 7U) + 1;
		if (index < end)
			return kind == LOCATION_NONE ? 0 : line;
	}
	return 0;
}

static uint64_t read_word(const struct address_space *space, uint64_t address)
{
	uint64_t word;

	address_space_read(space, address, &word, sizeof(word));
	return word;
}

/* As UTF-8, or NULL. Before other characters than ASCII a string has two more words, or in 3.11 three. */
static char *read_text(const struct address_space *space, const struct python_layout *layout,
		       uint64_t address)
{
	uint8_t head[STRING_STATE + 1], characters[LONGEST_TEXT * sizeof(gunichar)];
	bool has_head = address_space_read(space, address, head, sizeof(head));
	uint8_t state = head[STRING_STATE], width = state >> 2 & 7;
	size_t count =
		MIN(cursor_peek_u64(&(struct cursor){ head, sizeof(head) }, OBJECT_SIZE, 0), LONGEST_TEXT);

	address += layout->offsets.text + (state & STRING_IS_ASCII ? 0 : layout->minor == 11 ? 24 : 16);
	if (!has_head || !(state & STRING_IS_COMPACT) || !width || width > sizeof(gunichar) ||
	    !address_space_read(space, address, characters, count * width))
		return NULL;
	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < count; i++) {
		gunichar character = 0;
		memcpy(&character, characters + i * width, width);
		g_string_append_unichar(text, character && g_unichar_validate(character) ? character : '?');
	}
	return g_string_free(text, FALSE);
}

static bool read_object(const struct address_space *space, const struct python_layout *layout,
			const struct python_frame *frame, uint8_t *bytes)
{
	const struct cursor object = cursor_make(bytes, layout->instructions, false);

	if (!address_space_read(space, frame->code, bytes, object.size))
		return false;
	uint64_t stamp = cursor_peek_u64(&object, layout->offsets.code_serial, 0);
	stamp = python_stamp(stamp, cursor_peek_u64(&object, PYTHON_CODE_FILENAME, 0));
	stamp = python_stamp(stamp, cursor_peek_u64(&object, PYTHON_CODE_LINETABLE, 0));
	return frame->stamp ==
	       python_stamp(stamp, read_word(space, cursor_peek_u64(&object, PYTHON_CODE_QUALNAME, 0) +
							    layout->offsets.text));
}

/* The object must have the sample's stamp both before and after its parts are read. */
static struct code *read_code(struct python_codes *codes, const struct address_space *space,
			      const struct python_layout *layout, const struct python_frame *frame)
{
	uint8_t bytes[UINT8_MAX] = { 0 };
	const struct cursor object = cursor_make(bytes, layout->instructions, false);

	if (!read_object(space, layout, frame, bytes))
		return g_new0(struct code, 1);
	uint64_t table = cursor_peek_u64(&object, PYTHON_CODE_LINETABLE, 0);
	size_t size = read_word(space, table + OBJECT_SIZE);
	size = MIN(size, MAX_TABLE_SIZE);
	struct code *code = g_malloc(sizeof(*code) + size);
	*code = (struct code){ 0, (int32_t)cursor_peek_u32(&object, layout->first_line, 0),
			       (int32_t)cursor_peek_u32(&object,
							layout->instructions - FIRST_TRACEABLE_BEFORE, 0),
			       cursor_peek_u64(&object, OBJECT_SIZE, 0), size };
	g_autofree char *path = read_text(space, layout, cursor_peek_u64(&object, PYTHON_CODE_FILENAME, 0));
	g_autofree char *name = read_text(space, layout, cursor_peek_u64(&object, PYTHON_CODE_QUALNAME, 0));
	if (path && name && address_space_read(space, table + BYTES_DATA, code->table, size) &&
	    read_object(space, layout, frame, bytes))
		code->address = runtime_names_add(codes->names, path, name);
	return code;
}

static const struct code *find_code(struct python_codes *codes, const struct address_space *space,
				    const struct python_layout *layout, const struct python_frame *frame)
{
	if (codes->size > MAX_KEPT_SIZE) {
		intern_deinit(&codes->keys);
		intern_init(&codes->keys, KEY_WORDS, 0);
		g_ptr_array_set_size(codes->all, 0);
		codes->size = 0;
	}
	uint32_t id = intern_add(&codes->keys, (uint64_t[]){ space->number, frame->code, frame->stamp });
	if (id == codes->all->len) {
		struct code *code = read_code(codes, space, layout, frame);
		codes->size += sizeof(*code) + code->table_size + KEY_WORDS * sizeof(uint64_t);
		g_ptr_array_add(codes->all, code);
	}
	return codes->all->pdata[id];
}

/* Before 3.13 a frame has its last instruction, which at first is the one before its code. */
uint64_t python_codes_name(struct python_codes *codes, const struct address_space *space,
			   const struct python_layout *layout, const struct python_frame *frame)
{
	const struct code *code = find_code(codes, space, layout, frame);
	int64_t index = (int64_t)(frame->instruction - frame->code - layout->instructions) / CODE_UNIT;

	if (!code->address || index < -1 || index > (int64_t)code->units)
		return CONTEXT_CUT;
	if (index < code->first_traceable)
		return 0;
	int64_t line = python_line(cursor_make(code->table, code->table_size, false), code->first_line,
				   (uint64_t)index);
	return code->address + (line > 0 && line < 1 << RUNTIME_LINE_BITS ? (uint64_t)line : 0);
}
