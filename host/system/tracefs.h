/* The running kernel's tracepoints. */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

/* The names "system:event" that match a pattern with * and ?. At least one, sorted. */
struct error *tracefs_match(const char *system, const char *event, GPtrArray **ret);

struct error *tracefs_id(const char *name, uint64_t *ret);

/* The text of the format file of the tracepoint "system:event", or NULL. The caller frees it. */
char *tracefs_read_format(const char *name);
/* The text of "header_page" or "header_event", or NULL. The caller frees it. */
char *tracefs_read_header(const char *file);
