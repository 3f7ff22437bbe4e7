/* What each VM's disks did, from the readings of their counters. */
#pragma once

#include "host/analysis/filter.h"
#include "host/perfdata/notes/device_notes.h"

struct disk_row {
	const struct machine *vm;
	struct disk_counters gained; /* With a printable name, and the last limits. */
	uint64_t elapsed_ns;
	uint64_t limited_ns; /* Of its requests' time: that between readings over which it was at a limit. */
};

/* An array of struct disk_row, for the readings that enclose the time from @start_ns to @end_ns. */
GArray *disk_rows_create(const struct pipeline *pipeline, const struct filter *filter, uint64_t start_ns,
			 uint64_t end_ns);

static inline uint64_t disk_sum(const uint64_t figures[DISK_DIRECTIONS])
{
	return figures[DISK_READS] + figures[DISK_WRITES] + figures[DISK_FLUSHES];
}

static inline uint64_t disk_row_mean_latency_ns(const struct disk_row *row)
{
	return disk_sum(row->gained.busy_ns) / MAX(disk_sum(row->gained.requests), 1);
}

static inline double disk_row_rate(const struct disk_row *row, uint64_t count)
{
	return (double)count * 1e9 / (double)row->elapsed_ns;
}

enum {
	DISK_LIMITS = 2 * DISK_DIRECTIONS
};

extern const char *const disk_limit_names[DISK_LIMITS]; /* libvirt's. */

static inline uint64_t disk_limit(const struct disk_counters *disk, int index)
{
	return (index < DISK_DIRECTIONS ? disk->request_limits : disk->byte_limits)[index % DISK_DIRECTIONS];
}

/* Such as "read_iops_sec=20". Empty if it has none. The caller frees it. */
char *disk_row_limits(const struct disk_row *row);
