/*
 * Keeps a worker's findings under ~/.cache/kvmprof/kernels. They are a guest's words, so they go back only to
 * a worker for the very same hypervisor process, and of this build of kvmprof.
 */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

struct findings_cache {
	char *owner; /* NULL if the process cannot be told from others. */
	unsigned writes;
};

void findings_cache_init(struct findings_cache *cache, int32_t pid);
void findings_cache_deinit(struct findings_cache *cache);

/* Appends to @out. */
struct error *findings_cache_read(const struct findings_cache *cache, GByteArray *out);
struct error *findings_cache_write(struct findings_cache *cache, const void *bytes, size_t size);
