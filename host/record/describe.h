/* Writes the records that the kernel would have written, had it been recording when things started. */
#pragma once

#include "host/perfdata/record.h"
#include "host/symbols/kernel_symbols.h"

/* A cache of files' build ids, for describe_process(). */
GHashTable *describe_cache_create(void);

/* Its threads, its code and whatever else @event, which is the one that reports those, asks for. */
void describe_process(const struct event *event, int32_t pid, GHashTable *cache, GByteArray *out);

/* What perf calls the kernel of a machine. The caller frees it. */
char *describe_kernel_name(int32_t machine_pid);

/* The map records from which perf learns where a machine's kernel and modules are. */
void describe_kernel_maps(const struct event *event, int32_t machine_pid, const struct kernel_symbols *kernel,
			  GByteArray *out);

/* Only its threads and their names. */
void describe_threads(const struct event *event, int32_t pid, GByteArray *out);
