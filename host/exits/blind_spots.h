/* Tells, as time passes, whether records were lost since some moment. */
#pragma once

#include "host/perfdata/losses.h"

struct blind_spots {
	const struct losses *losses; /* Borrowed. It may grow. */
	size_t taken;
	GArray *coming; /* struct loss, the next one last. */
	GArray *cpu_until_ns;
	uint64_t until_ns;
};

void blind_spots_init(struct blind_spots *spots, const struct losses *losses);
void blind_spots_deinit(struct blind_spots *spots);

/* The questions below are about the time up to @now_ns. */
void blind_spots_advance(struct blind_spots *spots, uint64_t now_ns);

bool blind_spots_on_cpu(const struct blind_spots *spots, uint32_t cpu, uint64_t since_ns);

static inline bool blind_spots_anywhere(const struct blind_spots *spots, uint64_t since_ns)
{
	return spots->until_ns > since_ns;
}
