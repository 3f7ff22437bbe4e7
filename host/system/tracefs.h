/* The running kernel's tracepoints. */
#pragma once

#include "host/base/error.h"
#include "host/perfdata/event.h"
#include "host/perfdata/tracing/trace_format.h"

/* The names "system:event" that match a pattern with * and ?. At least one, sorted. */
struct error *tracefs_match(const char *system, const char *event, GPtrArray **ret);

struct error *tracefs_id(const char *name, uint64_t *ret);

/* The "tracing data" feature for the tracepoints among @events. It stays empty if there are none. */
void tracefs_describe(const struct event_list *events, GByteArray *out);

/* The format of the tracepoint "system:event", or NULL. */
struct trace_format *tracefs_format(const char *name);
