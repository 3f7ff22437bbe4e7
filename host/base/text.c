#include "host/base/text.h"

#include <stdbool.h>
#include <string.h>

static bool is_plain(const char *text)
{
	for (; *text; text++) {
		if (!g_ascii_isprint(*text))
			return false;
	}
	return true;
}

static bool is_shown(gunichar character)
{
	if (!g_unichar_validate(character))
		return false;
	GUnicodeType type = g_unichar_type(character);
	return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT && type != G_UNICODE_LINE_SEPARATOR &&
	       type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *text_printable(const char *text)
{
	if (is_plain(text))
		return g_strdup(text);
	GString *out = g_string_new(NULL);
	while (*text) {
		gunichar character = g_utf8_get_char_validated(text, -1);
		if (is_shown(character)) {
			g_string_append_unichar(out, character);
			text = g_utf8_next_char(text);
		} else {
			g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
		}
	}
	return g_string_free(out, FALSE);
}

const char *text_intern(GStringChunk *pool, const char *text)
{
	if (is_plain(text))
		return g_string_chunk_insert_const(pool, text);
	g_autofree char *printable = text_printable(text);
	return g_string_chunk_insert_const(pool, printable);
}

static size_t character_width(const char *at)
{
	gunichar character = g_utf8_get_char(at);
	if (g_unichar_iszerowidth(character))
		return 0;
	return g_unichar_iswide(character) ? 2 : 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;
	for (; *text; text = g_utf8_next_char(text))
		width += character_width(text);
	return width;
}

char *text_shorten(const char *text, size_t width)
{
	if (text_width(text) <= width)
		return g_strdup(text);
	const char *end = text;
	for (size_t used = strlen("..."); *end && used + character_width(end) <= width;
	     end = g_utf8_next_char(end))
		used += character_width(end);
	return g_strdup_printf("%.*s...", (int)(end - text), text);
}

const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

struct duration_text text_duration(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct duration_text result;
	double value = (double)ns;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
		value /= 1000;
	g_snprintf(result.text, sizeof(result.text), "%.*f%s",
		   !unit || value >= 99.95 ? 0
		   : value >= 9.995	   ? 1
					   : 2,
		   value, units[unit]);
	return result;
}
