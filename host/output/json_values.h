/* What every JSON output shares. */
#pragma once

#include "host/analysis/keys/keys.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Jansson's integers are signed, so the absurd counts of a damaged file stop at its largest. */
static inline json_t *json_count(uint64_t count)
{
	return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

static inline json_t *json_key_value(const struct key *key, const char *value)
{
	if (!key->numeric)
		return json_string(value);
	return g_str_equal(value, NO_VALUE) ? json_null() : json_integer(g_ascii_strtoll(value, NULL, 10));
}

static inline json_t *json_texts(const GPtrArray *texts)
{
	json_t *array = json_array();

	for (size_t i = 0; i < texts->len; i++)
		json_array_append_new(array, json_string(texts->pdata[i]));
	return array;
}

/* Writes @document, with a final newline, and frees it. */
static inline void json_write_document(json_t *document, FILE *out)
{
	json_dumpf(document, out, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
	fputc('\n', out);
	json_decref(document);
}
