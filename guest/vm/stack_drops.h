/* Counts each guest's samples that get no stack, by cause. */
#pragma once

#include "host/perfdata/record.h"
#include "host/record/drop_tally.h"

struct stack_drops;

/* Borrows @tally. */
struct stack_drops *stack_drops_create(struct drop_tally *tally);
void stack_drops_destroy(struct stack_drops *drops);

/*
 * A sample with DROP_NO_KERNEL is counted under a better cause once a
 * later one is followed, in Linux or in a test program.
 */
void stack_drops_add(struct stack_drops *drops, const struct record *sample, enum drop_cause cause);
void stack_drops_add_followed(struct stack_drops *drops, int32_t pid, bool is_test_program);
