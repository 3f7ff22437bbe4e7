#include "host/arch/x86/encoding.h"

#include <glib.h>

enum opcode_map {
	MAP_NONE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	LAST_MAP = 6, /* That of AVX512-FP16. */
};

#define IS_AMONG(byte, bytes) (memchr(bytes, byte, sizeof(bytes) - 1) != NULL)

static uint8_t peek(struct cursor code)
{
	return cursor_u8(&code);
}

/* Leaves @code at the opcode. */
static enum opcode_map read_map(struct cursor *code, bool is_64_bit)
{
	uint8_t first = cursor_u8(code), second = peek(*code);

	if (first == 0x0f && IS_AMONG(second, "\x38\x3a"))
		return cursor_u8(code) == 0x38 ? MAP_0F38 : MAP_0F3A;
	if (first == 0x0f)
		return IS_AMONG(second, "\x01\x1c\x1e\xae\xb9\xc7\xff") ? MAP_0F : MAP_NONE;
	/* Outside 64-bit mode these bytes are les, lds and bound, unless a register would follow. */
	if (!IS_AMONG(first, "\xc4\xc5\x62") || (!is_64_bit && second < 0xc0))
		return MAP_NONE;
	cursor_take(code, first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3);
	return first == 0xc5 ? MAP_0F : second & (first == 0xc4 ? 0x1f : 7);
}

static void skip_operand(struct cursor *code)
{
	uint8_t modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;

	if (mode == 3)
		return;
	if (base == 4)
		base = cursor_u8(code) & 7;
	cursor_take(code, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

struct x86_encoding x86_encoding_read(struct cursor code, bool is_64_bit)
{
	struct x86_encoding found = { 0 };
	size_t start = code.pos;

	/* Outside 64-bit mode, 0x67 would change the form of the operand. */
	while (code.pos - start < 4 && (IS_AMONG(peek(code), "\x26\x2e\x36\x3e\x64\x65\x66\xf0\xf2\xf3") ||
					(is_64_bit && peek(code) == 0x67))) {
		uint8_t prefix = cursor_u8(&code);
		found.prefix = IS_AMONG(prefix, "\x66\xf2\xf3") ? MAX(found.prefix, prefix) : found.prefix;
	}
	if (is_64_bit && peek(code) >> 4 == 4)
		cursor_u8(&code);
	bool is_escaped = peek(code) == 0x0f;
	enum opcode_map map = read_map(&code, is_64_bit);
	uint8_t opcode = cursor_u8(&code);
	if (map == MAP_NONE || map > LAST_MAP)
		return (struct x86_encoding){ 0 };
	if (map != MAP_0F || opcode != 0x77) /* vzeroupper has no operand. */
		skip_operand(&code);
	if (map == MAP_0F3A || (map == MAP_0F && IS_AMONG(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6")))
		cursor_u8(&code);
	found.group = is_escaped && map == MAP_0F ? opcode : 0;
	found.size = code.overrun ? 0 : code.pos - start;
	return found;
}
