/*
 * Notes 34 and 35: a guest's devices, and its disks' counters. docs/format.md has the layouts. A *_next()
 * reads one entry of a payload, as those of task_notes.h do.
 */
#pragma once

#include "host/perfdata/notes/note.h"

struct device_range {
	bool is_ports;
	uint64_t start, size;
	const char *name;
};

void device_range_put(struct note *note, const struct device_range *range);
bool device_range_next(struct cursor *ranges, struct device_range *ret);

enum disk_direction {
	DISK_READS,
	DISK_WRITES,
	DISK_FLUSHES, /* In a limit: reads and writes together. */
	DISK_DIRECTIONS,
};

/* Since the disk was attached. */
struct disk_counters {
	const char *name; /* Its target in libvirt. */
	uint64_t requests[DISK_DIRECTIONS], bytes[DISK_DIRECTIONS], busy_ns[DISK_DIRECTIONS];
	uint64_t request_limits[DISK_DIRECTIONS], byte_limits[DISK_DIRECTIONS]; /* For a second, or 0. */
};

void disk_counters_put(struct note *note, const struct disk_counters *disk);
bool disk_counters_next(struct cursor *disks, struct disk_counters *ret);
