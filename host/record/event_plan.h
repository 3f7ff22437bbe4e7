/* Turns what the user asked for with -e, -F, -c, -g and --exits into the attributes of perf events. */
#pragma once

#include "host/base/warnings.h"
#include "host/perfdata/event.h"

struct sampling {
	GPtrArray *events; /* Each a list such as "cpu-clock,kvm:kvm_exit". Empty for the default. */
	uint64_t frequency_hz, period; /* At most one is set. */
	bool stacks;
	bool exits, exit_stacks, no_default_event;
	bool skip_host, skip_guests;
};

struct error *event_plan(const struct sampling *sampling, const struct warnings *warnings,
			 struct event_list *events);
