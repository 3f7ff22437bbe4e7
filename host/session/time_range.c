#include "host/session/time_range.h"

#include <glib.h>

uint64_t time_bound_resolve(struct time_bound bound, uint64_t first_ns, uint64_t last_ns, uint64_t if_open)
{
	switch (bound.kind) {
	case TIME_ABSOLUTE:
		return bound.billionths;
	case TIME_RELATIVE:
		return first_ns + MIN(bound.billionths, UINT64_MAX - first_ns);
	case TIME_PERCENT:
		return first_ns +
		       (uint64_t)((__uint128_t)(last_ns - first_ns) * bound.billionths / 100 / BILLION);
	default:
		return if_open;
	}
}
