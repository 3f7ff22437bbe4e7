/* The time that appliances may run for, one at a time. The processes that are forked later share it. */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

struct disk_budget;

struct disk_budget *disk_budget_create(uint64_t limit_ns);
void disk_budget_destroy(struct disk_budget *budget);
DEFINE_RELEASE(disk_budget)

uint64_t disk_budget_limit_ns(const struct disk_budget *budget);
/* Takes all that is left, so that a process which is killed has still paid. Gives when that runs out. */
struct error *disk_budget_take(struct disk_budget *budget, uint64_t *ret_deadline_ns);
void disk_budget_give_back(struct disk_budget *budget, uint64_t deadline_ns);
/* What disk_budget_take() says when there is none left. */
struct error *disk_budget_explain_end(const struct disk_budget *budget);
