#include "host/base/suggest.h"

#include <stdint.h>
#include <string.h>

enum {
	LONGEST_COMPARED = 64
};

/* How many letters must be added, dropped, changed or swapped with their neighbour. Case does not count. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			cost[i][j] = (uint8_t)MAX(i, j);
			if (!i || !j)
				continue;
			int least =
				cost[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
			least = MIN(least, 1 + MIN(cost[i - 1][j], cost[i][j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				least = MIN(least, 1 + cost[i - 2][j - 2]);
			cost[i][j] = (uint8_t)least;
		}
	}
	return cost[a_length][b_length];
}

const char *suggest_nearest(const char *typed, const GPtrArray *known)
{
	size_t length = strlen(typed), least = length / 3 + 1 + (length < 3);
	const char *nearest = NULL, *longer = NULL;

	for (size_t i = 0; length && length <= LONGEST_COMPARED && i < known->len; i++) {
		const char *name = known->pdata[i];
		size_t found =
			strlen(name) > LONGEST_COMPARED ? least : distance(typed, length, name, strlen(name));
		if (found < least) {
			least = found;
			nearest = name;
		}
		longer = !longer && length >= 3 && strstr(name, typed) ? name : longer;
	}
	/* A typed prefix of a known name is likelier than two typing errors. */
	return nearest && (least < 2 || !longer || !g_str_has_prefix(longer, typed)) ? nearest : longer;
}

char *suggest_text(const char *typed, const GPtrArray *known)
{
	const char *nearest = suggest_nearest(typed, known);

	return nearest ? g_strdup_printf(" (did you mean \"%s\"?)", nearest) : g_strdup("");
}

struct error *error_unknown_name(const char *thing, const char *typed, const GPtrArray *known)
{
	g_autofree char *suggestion = suggest_text(typed, known);
	g_autoptr(GString) list = g_string_new(NULL);

	for (size_t i = 0; i < known->len; i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)known->pdata[i]);
	return error_new("unknown %s \"%s\"%s; the %ss are %s", thing, typed, suggestion, thing, list->str);
}
