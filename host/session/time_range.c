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

void time_range_span(struct time_range range, const struct recording *recording, uint64_t *ret_start_ns,
		     uint64_t *ret_end_ns)
{
	uint64_t first_ns = recording->first_sample_ns, last_ns = recording->last_sample_ns;
	uint64_t start_ns = time_bound_resolve(range.start, first_ns, last_ns, first_ns),
		 end_ns = time_bound_resolve(range.stop, first_ns, last_ns, last_ns);

	*ret_start_ns = CLAMP(start_ns, first_ns, last_ns);
	*ret_end_ns = CLAMP(end_ns, *ret_start_ns, last_ns);
}

static struct time_bound bound_of_day(struct clock_reference clock, uint64_t wall_ns)
{
	__int128 time_ns = (__int128)wall_ns - clock.wall_ns + clock.sample_ns;

	return (struct time_bound){ wall_ns ? TIME_ABSOLUTE : TIME_OPEN,
				    (uint64_t)CLAMP(time_ns, 0, (__int128)UINT64_MAX) };
}

bool time_range_of_day(const struct recording *recording, uint64_t since_ns, uint64_t until_ns,
		       struct time_range *ret)
{
	struct clock_reference clock = recording->metadata.clock;
	uint64_t first_ns = recording->last_sample_ns ? recording->first_sample_ns : clock.sample_ns,
		 last_ns = recording->last_sample_ns ? recording->last_sample_ns : clock.sample_ns;

	*ret = (struct time_range){ bound_of_day(clock, since_ns),
				    bound_of_day(clock, until_ns ? until_ns - 1 : 0) };
	return (!since_ns || ret->start.billionths <= last_ns) &&
	       (!until_ns || ret->stop.billionths >= first_ns);
}
