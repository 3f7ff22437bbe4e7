/* What else a sample can be grouped by. Only what is asked for is kept, and each distinct set of it gets an
 * id. */
#pragma once

#include "host/machine/sites.h"
#include "host/stacks/time_bins.h"

enum detail {
	DETAIL_CGROUP,
	DETAIL_DATA_SITE,
	DETAIL_PHYSICAL_ADDRESS,
	DETAIL_PAGE_SIZE,
	DETAIL_DATA_SOURCE,
	DETAIL_WEIGHT,
	DETAIL_TIME_BIN,
	DETAIL_TARGET_SITE, /* These three are a branch's. */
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
#define BRANCH_DETAILS (DETAIL(DETAIL_TARGET_SITE) | DETAIL(DETAIL_PREDICTION) | DETAIL(DETAIL_CYCLES))

struct details {
	struct sites *sites; /* Borrowed. */
	unsigned wanted; /* DETAIL() of each. */
	struct time_bins bins;
	struct intern table;
};

void details_init(struct details *details, struct sites *sites);
void details_deinit(struct details *details);

/* Of @sample, and of its @branch unless that is NULL. */
uint32_t details_add(struct details *details, const struct record *sample, struct thread *thread,
		     const struct branch *branch);

/* The site of an address that has no mode of its own. */
uint32_t details_add_site(struct details *details, const struct record *sample, struct thread *thread,
			  uint64_t address, enum site_kind kind);

/* 0 for what was not wanted or not sampled; NO_SITE for such a site. */
static inline uint64_t details_get(const struct details *details, uint32_t id, enum detail detail)
{
	return intern_row(&details->table, id)[detail];
}
