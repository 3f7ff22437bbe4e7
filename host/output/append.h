/* Appends to a GString on the per-sample path, where printf() or GLib would take most of the time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Returns where @size more bytes go. */
static inline char *append_reserve(GString *out, size_t size)
{
	if (G_UNLIKELY(out->len + size >= out->allocated_len))
		g_string_set_size(out, out->len + size);
	else
		out->str[out->len += size] = 0;
	return out->str + out->len - size;
}

static inline GString *append_bytes(GString *out, const char *bytes, size_t size)
{
	memcpy(append_reserve(out, size), bytes, size);
	return out;
}

static inline GString *append_text(GString *out, const char *text)
{
	return append_bytes(out, text, strlen(text));
}

/* A negative @width pads on the right. */
static inline void append_digits(GString *out, uint64_t number, unsigned base, bool negative, int width,
				 char padding)
{
	size_t count = 1 + negative;

	for (uint64_t rest = number; rest >= base; rest /= base)
		count++;
	size_t size = MAX(count, (size_t)ABS(width));
	char *start = append_reserve(out, size), *at = start + (width < 0 ? count : size);
	memset(start, padding, size);
	do
		*--at = "0123456789abcdef"[number % base];
	while (number /= base);
	if (negative)
		*--at = '-';
}

static inline void append_number(GString *out, uint64_t number, int width, char padding)
{
	append_digits(out, number, 10, false, width, padding);
}

static inline void append_hex(GString *out, uint64_t number, int width)
{
	append_digits(out, number, 16, false, width, ' ');
}
