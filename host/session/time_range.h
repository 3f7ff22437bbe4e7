/* A part of a recording's time, given before the recording is known. */
#pragma once

#include "host/perfdata/reading/reader.h"

#include <stdint.h>

#define BILLION 1000000000ULL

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

/* @first_ns and @last_ns are the times of the recording's first and last samples. */
uint64_t time_bound_resolve(struct time_bound bound, uint64_t first_ns, uint64_t last_ns, uint64_t if_open);
/* From the recording's first sample to its last, or what @range leaves of that. */
void time_range_span(struct time_range range, const struct recording *recording, uint64_t *ret_start_ns,
		     uint64_t *ret_end_ns);
/* From one time of day up to, but without, another; either may be 0. Returns whether the recording reaches
 * into it. */
bool time_range_of_day(const struct recording *recording, uint64_t since_ns, uint64_t until_ns,
		       struct time_range *ret);
