/*
 * A guest's files from its disks, read-only, through libguestfs. Its appliance takes many seconds to start,
 * so it starts at the first file that the cache does not have. Not thread-safe.
 */
#pragma once

#include "host/base/file_source.h"
#include "host/base/warnings.h"

/* The format is always stated: a guest could make its raw disk look like a qcow2 that is backed by a host
 * file. */
struct disk {
	char *path, *format;
};

struct disk *disk_create(const char *path, const char *format);
void disk_destroy(struct disk *disk);

/* "IMAGE" or "IMAGE,format=FORMAT".
 * Without one, the name's ending tells qcow2, vmdk and the like from raw. */
struct error *disk_parse(const char *spelling, struct disk **ret);

/* What is fetched is cached under the disks' paths and @boot, which tells the guest's kernels apart. */
struct file_source *disks_source_create(GPtrArray *list, const char *boot, const struct warnings *progress);
