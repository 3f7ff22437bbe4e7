/* Writes the records that the kernel would have written, had it been recording when things started. */
#pragma once

#include "host/perfdata/record.h"

/* A cache of files' build ids, for synthesize_process(). */
GHashTable *synthesize_cache_create(void);

/*
 * Its threads, its code and whatever else @event, which is the one that reports those, asks for. The records
 * hold from @time_ns, which is 0 for the start of the recording.
 */
void synthesize_process(const struct event *event, int32_t pid, uint64_t time_ns, GHashTable *cache,
			GByteArray *out);
