/* A recording's time, cut into equal parts for a timeline. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
	TIME_BINS = 400
};

struct time_bins {
	uint64_t start_ns, width_ns; /* The width is 0 where there is no timeline. */
};

static inline uint32_t time_bin_of(const struct time_bins *bins, uint64_t time_ns)
{
	return bins->width_ns ? (uint32_t)MIN((time_ns - MIN(time_ns, bins->start_ns)) / bins->width_ns,
					      TIME_BINS - 1)
			      : 0;
}
