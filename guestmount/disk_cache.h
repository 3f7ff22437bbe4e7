/*
 * What was fetched from guests' disks, under ~/.cache/kvmprof. An entry is named by a hash, so no path
 * from a guest is ever used on the host. It holds for one version of the disks, and so does an absence.
 */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define DISK_CACHE_SIZE (UINT64_C(2) << 30)

enum {
	DISK_CACHE_DAYS = 30
};

struct disk_cache_key {
	const char *disks, *version; /* Which disks, and in what state. */
	const char *path;
	bool is_listing;
	const char *folder; /* Each has the limits to itself. NULL is "guests". */
};

/* Writes the entry's bytes to @fd. A failure with ENOENT is cached as an absence. */
typedef struct error *disk_cache_filler(void *context, const struct disk_cache_key *key, int fd);

/* Opens the entry, which @fill makes if need be. The least recently used are evicted, to keep within the
 * limits. */
struct error *disk_cache_open(const struct disk_cache_key *key, disk_cache_filler *fill, void *context,
			      int *ret);

/* The file as it was last fetched, from any version of the disks. The caller must check that it is the right
 * one. */
struct error *disk_cache_open_last(const struct disk_cache_key *key, int *ret);
