/* The formats of a recording's tracepoints, as its "tracing data" feature holds them. */
#pragma once

#include "host/perfdata/metadata.h"
#include "host/perfdata/record.h"

struct tracing;

/* Never NULL: formats that are missing or damaged print nothing. */
struct tracing *tracing_create(const struct metadata *metadata);
void tracing_destroy(struct tracing *tracing);
DEFINE_RELEASE(tracing)

/* The fields of a tracepoint's sample as the kernel would print them, or "". Valid until the next call. */
const char *tracing_format_fields(struct tracing *tracing, const struct event *event, struct cursor raw);

/* What the feature is made of: the texts of files in tracefs. */
struct tracepoint_format {
	char *system, *format;
};

void tracing_encode(GByteArray *out, const char *header_page, const char *header_event,
		    const struct tracepoint_format *formats, size_t count);
