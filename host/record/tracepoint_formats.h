/* The formats of the running kernel's tracepoints, as perf.data has them. */
#pragma once

#include "host/perfdata/event.h"
#include "host/perfdata/tracing/trace_format.h"

/* The "tracing data" feature for the tracepoints among @events. It stays empty if there are none. */
void tracepoint_formats_encode(const struct event_list *events, GByteArray *out);

/* The format of the tracepoint "system:event", or NULL. */
struct trace_format *tracepoint_format_load(const char *name);
