/* Tells, as time passes, whether records were lost since some moment. */
#pragma once

#include "host/perfdata/reading/losses.h"

struct lost_intervals {
	const struct losses *losses; /* Borrowed. It may grow. */
	size_t taken;
	GArray *coming; /* struct loss, the next one last. */
	GArray *cpu_until_ns;
	uint64_t until_ns;
};

void lost_intervals_init(struct lost_intervals *lost, const struct losses *losses);
void lost_intervals_deinit(struct lost_intervals *lost);

/* lost_intervals_on_cpu() and lost_intervals_anywhere() then cover the time up to @now_ns. */
void lost_intervals_advance(struct lost_intervals *lost, uint64_t now_ns);

bool lost_intervals_on_cpu(const struct lost_intervals *lost, uint32_t cpu, uint64_t since_ns);

static inline bool lost_intervals_anywhere(const struct lost_intervals *lost, uint64_t since_ns)
{
	return lost->until_ns > since_ns;
}
