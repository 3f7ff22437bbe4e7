/* The branches that led to a sample, as frames of its stack. */
#pragma once

#include "host/machine/locations.h"

/*
 * Writes each branch's target and source, from the newest on. Of a loop it writes one round, and a mark.
 * Returns the number of keys, which is at most two for each branch.
 */
size_t branch_history_locate(struct locations *locations, const struct record *sample, struct thread *thread,
			     struct location_key *ret);

/* How many of a stack's innermost callers, which are at @addresses, made their call among the branches. */
size_t branch_history_count_calls(const struct record *sample, const uint64_t *addresses, size_t count);
