/* Turns what the user asked for with -e, -F, -g, --exits and the like into the attributes of perf events. */
#pragma once

#include "host/base/warnings.h"
#include "host/perfdata/event.h"

/* cpu-clock needs no PMU and sees guests everywhere. */
#define DEFAULT_EVENT "cpu-clock"

/* Where the callers in the host's user code come from. */
enum user_stacks {
	USER_STACKS_BY_FRAMES,
	USER_STACKS_BY_DWARF,
	USER_STACKS_BY_LBR,
};

struct sampling {
	GPtrArray *events; /* Each a list such as "cpu-clock,kvm:kvm_exit". Empty for the default. */
	uint64_t frequency_hz, period; /* At most one is set. */
	uint64_t default_hz; /* With neither: the rate for few vCPUs, or 0 for the usual one. */
	size_t vcpus; /* Those that are to be recorded. */
	bool stacks;
	enum user_stacks user_stacks;
	uint32_t stack_copy_size; /* For DWARF. */
	uint64_t branch_kinds; /* PERF_SAMPLE_BRANCH_ bits, or 0. */
	bool data, physical_data, data_page_size, weight;
	bool switches, namespaces, cgroups;
	bool io_values; /* Those of guests with an operating system are stored too. */
	bool exits, exit_stacks, off_cpu, no_default_event;
	uint64_t counted_ns; /* For a live view: exits of at most this time may be counted in the kernel. */
	bool skip_host, skip_guests;
};

struct error *event_plan(const struct sampling *sampling, const struct warnings *warnings,
			 struct event_list *events);
/* Adds the event of guests' waits alone. */
struct event *event_plan_waits(struct event_list *events);
