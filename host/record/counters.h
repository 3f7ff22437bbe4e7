/* The open perf events of a recording, and a ring for each CPU. They start disabled. */
#pragma once

#include "host/base/error.h"
#include "host/perfdata/event.h"
#include "host/stacks/guest_source.h"

struct counter_scope {
	const GArray *tids; /* int32_t. Empty for whatever runs. */
	const GArray *cpus; /* int32_t. Empty for all. */
	bool follow_children, start_at_exec;
	size_t ring_pages;
	size_t spare_fds; /* The rest of the recorder needs so many. */
	struct guest_source *guests; /* Or NULL. */
};

struct counters;

/* Borrows what @scope points to. Gives @events their ids, and drops from their attributes what this kernel
 * lacks. Errors give the remedy. */
struct error *counters_create(struct event_list *events, const struct counter_scope *scope,
			      struct counters **ret);
void counters_destroy(struct counters *counters);
DEFINE_RELEASE(counters)

/* Not those that start at an exec. */
void counters_enable(struct counters *counters);
void counters_disable(struct counters *counters);

/*
 * Opens the CPU-wide events of a CPU that has come online. Their records get ids that the file already has.
 * It fails for a CPU that threads' events were never opened on, since those would not follow the threads'
 * children.
 */
struct error *counters_reopen(struct counters *counters, int32_t cpu);

/* Becomes readable when a ring is filling up. */
int counters_fd(const struct counters *counters);
/* Whether the threads that were asked for, and all that they started, have ended. */
bool counters_finished(struct counters *counters);

void counters_drain(const struct counters *counters, GByteArray *out);

/* How many records the kernel had no room for, if it keeps count. */
uint64_t counters_lost(const struct counters *counters);
