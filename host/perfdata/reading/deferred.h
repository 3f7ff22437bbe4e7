/*
 * The user stacks that the kernel wrote apart from their samples. One is unwound when its thread returns to
 * user mode, and serves every sample since the thread entered the kernel:
 *
 *   thread   | user |  kernel: sample, sample, asleep for an hour, sample | user |
 *   file                       cookie  cookie                      cookie ^ the stack, with that cookie
 *
 * The reader's first pass collects them, so no sample has to wait. Equal stacks are kept once.
 */
#pragma once

#include "host/perfdata/record.h"

struct deferred_chains;

struct deferred_chains *deferred_chains_create(void);
void deferred_chains_destroy(struct deferred_chains *chains);

/* Takes the kernel's records in any order, and keeps the stacks and the execs. */
void deferred_chains_observe(struct deferred_chains *chains, const struct record *record);

/*
 * Lends the user's addresses for @sample, innermost first. Returns false if they never came, or if an exec
 * replaced the sample's program before they were unwound.
 */
bool deferred_chains_find(const struct deferred_chains *chains, const struct record *sample, uint64_t cookie,
			  struct cursor *ret);
