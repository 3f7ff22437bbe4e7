/* Tells the BPF program that counts exits what KVM's tracepoints mean, by their formats. */
#pragma once

#include "guest/capture/traced_event.h"
#include "host/exits/traces.h"

/* @counts is the recording's EXIT_COUNTS_EVENT. */
struct traced_event exit_plan_event(const struct traces *traces, const struct event *event,
				    const struct event *counts);
