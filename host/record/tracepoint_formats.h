/* The formats of the running kernel's tracepoints, as perf.data has them. */
#pragma once

#include "host/exits/traces.h"
#include "host/perfdata/tracing/trace_format.h"

/* The "tracing data" feature for the tracepoints among @events. It stays empty if there are none. */
void tracepoint_formats_encode(const struct event_list *events, GByteArray *out);

/* What a reader will make of the tracepoints among @events. */
void tracepoint_formats_init_traces(const struct event_list *events, struct traces *traces);

/* The format of the tracepoint "system:event", or NULL. */
struct trace_format *tracepoint_format_load(const char *name);
