/* Builds what a cursor reads, in this machine's byte order. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline void bytes_put(GByteArray *bytes, const void *data, size_t size)
{
	g_byte_array_append(bytes, data, (guint)size);
}

#define BYTES_DEFINE_WRITER(bits)                                                     \
	static inline void bytes_put_u##bits(GByteArray *bytes, uint##bits##_t value) \
	{                                                                             \
		bytes_put(bytes, &value, sizeof(value));                              \
	}
BYTES_DEFINE_WRITER(8)
BYTES_DEFINE_WRITER(16)
BYTES_DEFINE_WRITER(32)
BYTES_DEFINE_WRITER(64)

static inline void bytes_put_varint(GByteArray *bytes, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		bytes_put_u8(bytes, (uint8_t)(value | 0x80));
	bytes_put_u8(bytes, (uint8_t)value);
}

/* With its NUL. NULL is written as "". */
static inline void bytes_put_string(GByteArray *bytes, const char *text)
{
	bytes_put(bytes, text ? text : "", text ? strlen(text) + 1 : 1);
}

/* Adds zeros until a multiple of 8 bytes follows @start. */
static inline void bytes_align(GByteArray *bytes, size_t start)
{
	while ((bytes->len - start) % 8)
		bytes_put_u8(bytes, 0);
}
