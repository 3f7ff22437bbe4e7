/* Text that came from a recording, a guest or a user. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* In a variadic function: its arguments, formatted. The caller frees the text. */
#define FORMAT_ARGUMENTS(format)                                       \
	({                                                             \
		va_list arguments;                                     \
		va_start(arguments, format);                           \
		char *formatted = g_strdup_vprintf(format, arguments); \
		va_end(arguments);                                     \
		formatted;                                             \
	})

/*
 * A copy that is valid UTF-8 and cannot steer a terminal or start a line: each byte of a control or format
 * character, and each byte that is not UTF-8, becomes \xNN.
 */
char *text_printable(const char *text);

/* The same, kept in @pool, where equal texts have one address. */
const char *text_intern(GStringChunk *pool, const char *text);

/* The columns that printable @text takes on a terminal. */
size_t text_width(const char *text);

/* Printable @text, or its start and "..." if it is wider than @width. */
char *text_shorten(const char *text, size_t width);

/* "s", unless @count is 1. */
const char *text_plural(uint64_t count);

struct duration_text {
	char text[24];
};

/* Three digits and a unit, such as "12.3us". */
struct duration_text text_duration(uint64_t ns);
