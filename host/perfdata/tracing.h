/* The formats of a recording's tracepoints, as its "tracing data" feature holds them. */
#pragma once

#include "host/perfdata/metadata.h"
#include "host/perfdata/record.h"
#include "host/perfdata/trace_printer.h"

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
	struct cursor cur = cursor_rest(raw);

	if (!place.size || (size_t)place.offset + place.size > cur.size)
		return 0;
	cur.pos = place.offset;
	return place.size == 4	 ? cursor_u32(&cur)
	       : place.size == 8 ? cursor_u64(&cur)
	       : place.size == 2 ? cursor_u16(&cur)
				 : cursor_u8(&cur);
}

/* What the feature is made of: the texts of files in tracefs. */
struct tracepoint_format {
	char *system, *format;
};

void tracing_encode(GByteArray *out, const char *header_page, const char *header_event,
		    const struct tracepoint_format *formats, size_t count);
