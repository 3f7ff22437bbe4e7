/* The formats of a recording's tracepoints, as its "tracing data" feature holds them. */
#pragma once

#include "host/perfdata/metadata.h"
#include "host/perfdata/record.h"
#include "host/perfdata/tracing/trace_printer.h"

struct tracing;

/* Never NULL: formats that are missing or damaged print nothing. */
struct tracing *tracing_create(const struct metadata *metadata);
void tracing_destroy(struct tracing *tracing);
DEFINE_RELEASE(tracing)

/* The fields of a tracepoint's sample as the kernel would print them, or "". Valid until the next call.
 * @namer may be NULL. */
const char *tracing_format_fields(struct tracing *tracing, const struct event *event, struct cursor raw,
				  const struct pointer_namer *namer);

/* "system:event", which the caller frees, or NULL for an event with no format. */
char *tracing_event_name(const struct tracing *tracing, const struct event *event);

struct field_place {
	uint16_t offset, size; /* The size is 0 for a field that is missing or is no number. */
};

struct field_place tracing_find_field(const struct tracing *tracing, const struct event *event,
				      const char *name);

/* 0 if the sample is too short for it. */
static inline uint64_t field_read(struct field_place place, const struct cursor *raw)
{
	if (place.size == 4)
		return cursor_peek_u32(raw, place.offset, 0);
	if (place.size == 8)
		return cursor_peek_u64(raw, place.offset, 0);
	if (place.size == 2)
		return cursor_peek_u16(raw, place.offset, 0);
	return place.size && (size_t)place.offset + place.size <= cursor_left(raw)
		       ? raw->data[raw->pos + place.offset]
		       : 0;
}

/* What the feature is made of: the texts of files in tracefs. */
struct tracepoint_format {
	char *system, *format;
};

void tracing_encode(GByteArray *out, const char *header_page, const char *header_event,
		    const struct tracepoint_format *formats, size_t count);
