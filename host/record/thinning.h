/*
 * A recorder that keeps falling behind takes only one sample in so many, at random, on every CPU alike. Those
 * that it takes have their periods raised to match.
 */
#pragma once

#include "host/perfdata/record.h"

struct thinning {
	GArray *steps; /* When it changed, and to what. */
	GArray *drops; /* struct drop, as of the last check. */
	uint64_t lost;
	unsigned bad_checks, good_checks; /* In a row. */
};

void thinning_init(struct thinning *thinning);
void thinning_deinit(struct thinning *thinning);

/*
 * Once a second, with the totals so far: the records that the kernel has lost, the drops, and the VMs that
 * have samples. Returns the new number of samples for each that is taken, or 0 if that stays.
 */
uint32_t thinning_check(struct thinning *thinning, uint64_t time_ns, uint64_t lost, const GArray *drops,
			size_t vms);

/* Raises the period of a sample that was thinned, also in its @bytes. */
void thinning_weigh(const struct thinning *thinning, struct record *sample, uint8_t *bytes);
