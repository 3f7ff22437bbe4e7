/*
 * The one way to read bytes that we did not write. A cursor borrows its bytes. A read past the end yields
 * zero or NULL, consumes nothing and sets @overrun, which stays set: read a whole structure, then check once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *data;
	size_t size, pos; /* pos <= size, always. */
	bool swap; /* The bytes are in the other byte order. */
	bool overrun;
};

/* For the per-record path: gcc assigns a whole cursor by way of the stack, and the copy stalls. */
static inline void cursor_init(struct cursor *cur, const void *data, size_t size, bool swap)
{
	cur->data = data;
	cur->size = size;
	cur->pos = 0;
	cur->swap = swap;
	cur->overrun = false;
}

static inline struct cursor cursor_make(const void *data, size_t size, bool swap)
{
	struct cursor cur;

	cursor_init(&cur, data, size, swap);
	return cur;
}

static inline size_t cursor_left(const struct cursor *cur)
{
	return cur->size - cur->pos;
}

/* A fresh cursor over what is left. Unlike a plain copy, it stays in registers. NULL + 0 is undefined. */
static inline struct cursor cursor_rest(const struct cursor *cur)
{
	return cursor_make(cur->pos ? cur->data + cur->pos : cur->data, cursor_left(cur), cur->swap);
}

/* Lends the next @count items of @item_size bytes. */
static inline const uint8_t *cursor_take_array(struct cursor *cur, uint64_t count, size_t item_size)
{
	uint64_t size;
	if (__builtin_mul_overflow(count, item_size, &size) || size > cursor_left(cur)) {
		cur->overrun = true;
		return NULL;
	}
	cur->pos += size;
	return size ? cur->data + (cur->pos - size) : (const uint8_t *)"";
}

static inline const uint8_t *cursor_take(struct cursor *cur, uint64_t count)
{
	return cursor_take_array(cur, count, 1);
}

/* Copies the next @size bytes, if there are that many. */
static inline bool cursor_copy(struct cursor *cur, void *ret, size_t size)
{
	const uint8_t *bytes = cursor_take(cur, size);

	return bytes && memcpy(ret, bytes, size);
}

/* A cursor over the next @count items, empty after an overrun. */
static inline void cursor_init_slice(struct cursor *slice, struct cursor *cur, uint64_t count,
				     size_t item_size)
{
	size_t start = cur->pos;
	const uint8_t *data = cursor_take_array(cur, count, item_size);

	cursor_init(slice, data, cur->pos - start, cur->swap);
}

static inline struct cursor cursor_slice(struct cursor *cur, uint64_t count, size_t item_size)
{
	struct cursor slice;

	cursor_init_slice(&slice, cur, count, item_size);
	return slice;
}

static inline uint8_t cursor_u8(struct cursor *cur)
{
	const uint8_t *data = cursor_take(cur, 1);
	return data ? *data : 0;
}

/* cursor_uN() reads the next number.
 * cursor_peek_uN() reads the one @offset bytes ahead, or yields @absent. */
#define CURSOR_DEFINE_READER(bits)                                                                  \
	static inline uint##bits##_t cursor_u##bits(struct cursor *cur)                             \
	{                                                                                           \
		uint##bits##_t value;                                                               \
		if (__builtin_expect(cursor_left(cur) < sizeof(value), 0)) {                        \
			cur->overrun = true;                                                        \
			return 0;                                                                   \
		}                                                                                   \
		memcpy(&value, cur->data + cur->pos, sizeof(value));                                \
		cur->pos += sizeof(value);                                                          \
		return cur->swap ? __builtin_bswap##bits(value) : value;                            \
	}                                                                                           \
	static inline uint##bits##_t cursor_peek_u##bits(const struct cursor *cur, uint32_t offset, \
							 uint##bits##_t absent)                     \
	{                                                                                           \
		uint##bits##_t value;                                                               \
		if (offset + sizeof(value) > cursor_left(cur))                                      \
			return absent;                                                              \
		memcpy(&value, cur->data + cur->pos + offset, sizeof(value));                       \
		return cur->swap ? __builtin_bswap##bits(value) : value;                            \
	}
CURSOR_DEFINE_READER(16)
CURSOR_DEFINE_READER(32)
CURSOR_DEFINE_READER(64)

/* An unsigned LEB128 number. */
static inline uint64_t cursor_varint(struct cursor *cur)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cur);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cur->overrun = true;
	return 0;
}

/* Lends the text up to the next NUL, and steps over that. "" if there is none. */
static inline const char *cursor_string(struct cursor *cur)
{
	const uint8_t *end = cursor_left(cur) ? memchr(cur->data + cur->pos, 0, cursor_left(cur)) : NULL;
	if (!end) {
		cur->overrun = true;
		return "";
	}
	return (const char *)cursor_take(cur, (size_t)(end - cur->data) - cur->pos + 1);
}
