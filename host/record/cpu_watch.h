/*
 * Finds the CPUs that run unsampled: those that came online after the events were opened, and those that were
 * offline for a while, which ends a CPU-wide event for good.
 */
#pragma once

#include "host/base/scoped.h"

#include <stdbool.h>
#include <stdint.h>

struct cpu_watch;

/* Borrows @wanted (int32_t), which is empty for all. @has_cpu_wide_events unless all are threads' events. */
struct cpu_watch *cpu_watch_create(const GArray *wanted, bool has_cpu_wide_events);
void cpu_watch_destroy(struct cpu_watch *watch);
DEFINE_RELEASE(cpu_watch)

/* The CPUs (int32_t) that have come online since the last call. The caller frees the array. */
GArray *cpu_watch_take_unsampled(struct cpu_watch *watch);
