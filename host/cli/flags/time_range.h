/* The value of --time: START,STOP, each optional, as seconds on the recording's clock, +SECONDS into it, or
 * N%. */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

struct time_bound {
	enum {
		TIME_OPEN,
		TIME_ABSOLUTE,
		TIME_RELATIVE,
		TIME_PERCENT,
	} kind;
	uint64_t billionths; /* Of a second or of a percent. */
};

struct time_range {
	struct time_bound start, stop;
};

/* perf's "10%-20%" and "10%/2" are accepted too. */
struct error *time_range_parse(const char *text, struct time_range *ret);

uint64_t time_bound_resolve(struct time_bound bound, uint64_t first_ns, uint64_t last_ns, uint64_t if_open);
