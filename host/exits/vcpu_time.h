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
	STATE_STOPPED,
	STATE_WAITING,
	STATE_THROTTLED,
	STATE_PAGING,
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
	uint64_t owed_ns[STATE_COUNT]; /* Of counted exits, whose time has passed for the guest's. */
	GArray *preemptors; /* struct preemptor */
	/* The total of waits that were held for struct quotas, and of those since explained. */
	uint64_t held_ns, released_ns;

	enum vcpu_phase {
		PHASE_UNSEEN,
		PHASE_GUEST,
		PHASE_KVM,
		PHASE_HYPERVISOR,
		PHASE_SIGNALLED, /* The hypervisor has ended KVM_RUN, or not yet called it. */
	} phase;
	bool in_halt; /* The last exit was a halt, and no kvm_vcpu_wakeup has followed. */
	bool in_fault; /* The open exit is a fault in the host's page tables. The caller keeps this up to
			  date. */
	uint32_t absent_pages; /* Those that KVM is fetching in the background. */
	bool lacks_entries; /* Two exits had no entry between them, so the time in the guest is unknown. */
};

/* Accounts @spent, which ends at the KVM event @trace, and enters the phase after that event. */
void vcpu_time_step(struct vcpu_time *time, const struct traces *traces, struct spent *spent,
		    struct trace trace);
/* Accounts @spent to the current phase. */
void vcpu_time_add(struct vcpu_time *time, const struct traces *traces, struct spent *spent);

/* Moves what is owed out of the guest's time. The rest waits for the next call, if it is little. */
void vcpu_time_repay(struct vcpu_time *time);

uint64_t vcpu_time_total(const struct vcpu_time *time);

/* Whether the recording has the events that tell this state from the others. */
bool vcpu_state_is_told(const struct traces *traces, enum vcpu_state state);
