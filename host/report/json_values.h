/* What every JSON output shares. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Jansson's integers are signed, so the absurd counts of a damaged file stop at its largest. */
static inline json_t *json_count(uint64_t count)
{
	return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

/* Writes @document, with a final newline, and frees it. */
static inline void json_write_document(json_t *document, FILE *out)
{
	json_dumpf(document, out, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
	fputc('\n', out);
	json_decref(document);
}
