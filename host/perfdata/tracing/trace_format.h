/* One tracepoint's format, as its file in tracefs gives it. Its print format is kept, but not read. */
#pragma once

#include "host/base/cursor.h"
#include "host/base/scoped.h"

struct format_field {
	char *name;
	uint32_t offset, size;
};

struct trace_format {
	char *system, *name, *text;
	uint32_t id;
	GArray *fields; /* struct format_field */
	uint64_t sample_size; /* The least that holds all fields. */
	bool prints; /* Its print format is not "". */
};

/* NULL if it is damaged. */
struct trace_format *trace_format_create(const char *system, struct cursor text);
void trace_format_destroy(struct trace_format *format);
DEFINE_RELEASE(trace_format)

/* Or NULL. */
const struct format_field *trace_format_field(const struct trace_format *format, const char *name);
