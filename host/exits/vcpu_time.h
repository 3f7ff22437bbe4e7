/* Where a vCPU's wall time went. The parts add up to the time for which its thread was recorded. */
#pragma once

#include "host/exits/schedule.h"
#include "host/exits/traces.h"

enum vcpu_state {
	STATE_GUEST,
	STATE_KVM,
	STATE_HYPERVISOR,
	STATE_POLLING,
	STATE_HALTED,
	STATE_WAITING,
	STATE_THROTTLED,
	STATE_UNKNOWN,
	STATE_COUNT,
};

struct vcpu_state_name {
	const char *name, *heading, *brief;
};

extern const struct vcpu_state_name vcpu_state_names[STATE_COUNT];

struct vcpu_time {
	const struct thread *thread;

	uint64_t ns[STATE_COUNT];
	GArray *preemptors; /* struct preemptor */
	uint64_t held_ns, released_ns; /* In all: its waits whose cause was not known at first, and is now. */

	enum vcpu_phase {
		PHASE_UNSEEN,
		PHASE_GUEST,
		PHASE_KVM,
		PHASE_HYPERVISOR,
		PHASE_SIGNALLED, /* In the hypervisor, which asked for it. A sleep there is a pause. */
	} phase;
	bool in_halt; /* Its last exit was one, and KVM has not told of its end. */
	bool lacks_entries; /* One exit followed another, so it can have been in the guest at any time. */
};

/* Takes the time up to one of KVM's events, and moves on to what follows that. */
void vcpu_time_step(struct vcpu_time *time, const struct traces *traces, struct spent *spent,
		    struct trace trace);
/* Takes time that no event ends. */
void vcpu_time_add(struct vcpu_time *time, const struct traces *traces, struct spent *spent);

uint64_t vcpu_time_total(const struct vcpu_time *time);

/* Whether the recording has the events that tell this state from the others. */
bool vcpu_state_is_told(const struct traces *traces, enum vcpu_state state);
