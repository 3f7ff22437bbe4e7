/* What else a sample can be grouped by. Only what is asked for is kept, and each distinct set of it gets an
 * id. */
#pragma once

#include "host/machine/locations.h"

enum detail {
	DETAIL_CGROUP,
	DETAIL_DATA_LOCATION,
	DETAIL_PHYSICAL_ADDRESS,
	DETAIL_PAGE_SIZE,
	DETAIL_DATA_SOURCE,
	DETAIL_WEIGHT,
	DETAIL_WAIT, /* An enum wait_kind. */
	DETAIL_TARGET_LOCATION, /* These three are a branch's. */
	DETAIL_PREDICTION,
	DETAIL_CYCLES,
	DETAIL_COUNT,
};

enum prediction {
	PREDICTION_UNKNOWN,
	PREDICTION_RIGHT,
	PREDICTION_WRONG,
};

#define DETAIL(detail) (1U << (detail))
#define BRANCH_DETAILS (DETAIL(DETAIL_TARGET_LOCATION) | DETAIL(DETAIL_PREDICTION) | DETAIL(DETAIL_CYCLES))

struct details {
	struct locations *locations; /* Borrowed. */
	unsigned wanted; /* DETAIL() of each. */
	struct intern table;
	uint32_t last; /* The next sample mostly has the same. */
};

void details_init(struct details *details, struct locations *locations);
void details_deinit(struct details *details);

/* Of @sample, and of its @branch unless that is NULL. */
uint32_t details_add(struct details *details, const struct record *sample, struct thread *thread,
		     const struct branch *branch);

/* The location of a branch or data address, which has no cpumode of its own. */
uint32_t details_add_location(struct details *details, const struct record *sample, struct thread *thread,
			      uint64_t address, enum location_kind kind);

/* 0 for what was not wanted or not sampled; NO_LOCATION for such a location. */
static inline uint64_t details_get(const struct details *details, uint32_t id, enum detail detail)
{
	return intern_row(&details->table, id)[detail];
}
