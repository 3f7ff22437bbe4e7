/* Counts what is left out of a recording while it is made. */
#pragma once

#include "host/perfdata/notes/drops.h"

struct drop_tally;

struct drop_tally *drop_tally_create(void);
void drop_tally_destroy(struct drop_tally *tally);
DEFINE_RELEASE(drop_tally)

/* Adds the count and the span of @drop to those of its machine and cause. The first detail is kept. */
void drop_tally_add(struct drop_tally *tally, struct drop drop);
/* What was laid to @from turns out to have had the cause @to. */
void drop_tally_move(struct drop_tally *tally, int32_t pid, enum drop_cause from, enum drop_cause to);

/* A drop list of the totals so far: @all, or those that have changed since the last call. */
GArray *drop_tally_read(struct drop_tally *tally, bool all);
/* Borrowed. It does not count as reading them. */
const GArray *drop_tally_totals(const struct drop_tally *tally);
