/* The latest events of each vCPU of a guest with no operating system, and how their processes ended. */
#pragma once

#include "host/perfdata/notes/vcpu_notes.h"
#include "host/stacks/attributed.h"
#include "host/stacks/stacks.h"

enum {
	KEPT_GLIMPSES = 32
};

struct guest_event {
	struct event_note note; /* Its strings are printable, and in the machines' pool. It has no chain. */
	uint64_t time_ns; /* 0 where there is no event. */
	struct attributed at; /* With NO_LOCATION if its place is not known. */
};

struct vcpu_events {
	const struct thread *thread; /* The last that ran it. */
	uint64_t last_ns;
	struct guest_event failure; /* The first since the vCPU last got on with its work. */
	bool is_halted; /* At the last glimpse, and with no ucall since. */
	size_t glimpse_count; /* Of all so far. */
	struct guest_event glimpses[KEPT_GLIMPSES]; /* A ring. */
};

struct process_end {
	struct end_note note;
	uint64_t time_ns; /* 0 if the recording does not have it. */
};

struct guest_events {
	struct stacks *stacks; /* Borrowed. */
	struct intern keys;
	GPtrArray *vcpus; /* struct vcpu_events */
	GHashTable *ends; /* By struct process. */
	struct process_end command;
};

void guest_events_init(struct guest_events *events, struct stacks *stacks);
void guest_events_deinit(struct guest_events *events);

/* Takes any note, in time order. */
void guest_events_add(struct guest_events *events, const struct note *note);
