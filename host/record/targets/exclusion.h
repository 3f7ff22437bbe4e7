/*
 * Applies :u, :k, :G and :H to software events. The kernel judges such an event by the host's registers,
 * which are those of its own kernel whenever a guest runs, and since Linux 6.13 an event that excludes guests
 * takes their time for KVM's (2c47e7a74f44). So those events are opened wider than they are recorded.
 */
#pragma once

#include "host/base/warnings.h"
#include "host/perfdata/record.h"

/* What to give perf_event_open() for an event that is recorded as @attr. */
struct perf_event_attr exclusion_widen(const struct perf_event_attr *attr);

/* Whether @sample lies outside what its event asks for. @in_user is the mode that it was really taken in. */
bool exclusion_drops(const struct record *sample, bool in_user);

/* Says so if the host runs KVM and @event, which does not exclude guests, can have none of their samples. */
void exclusion_warn(const struct event *event, const struct warnings *warnings);

/* Whether opening the event would keep KVM from making vCPUs. */
bool exclusion_blocks_vms(const struct perf_event_attr *attr);
