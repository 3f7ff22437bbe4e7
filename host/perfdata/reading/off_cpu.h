/*
 * The samples of perf record --off-cpu, whose periods are the time that a thread was blocked. A BPF program
 * writes each long wait when it ends, and perf adds the totals of the other waits after the last record.
 */
#pragma once

#include "host/perfdata/record.h"

/* perf gives the totals fake times from this one on, so that they sort last. */
#define OFF_CPU_TOTALS_NS (UINT64_MAX << 32)

/* Marks the off-CPU event, if there is one. Its totals are then dated @end_ns. */
void off_cpu_find_event(const struct event_list *events, uint64_t end_ns);

/* Rewrites a parsed sample of the off-CPU event to describe the blocked thread. False if it is damaged. */
bool off_cpu_restate(struct record *sample);
