/* A recording's vCPUs, for each thread that ran them: their exits, and their time. It takes every record, in
 * time order. */
#pragma once

#include "host/base/time_bins.h"
#include "host/exits/counted_exits.h"
#include "host/perfdata/reading/reader.h"

struct vcpu {
	struct vcpu_time time;
	struct pairing pairing;
	struct counted_exits *counted; /* Or NULL. */
	bool has_ended;
	/* With a timeline: the time in each state in each bin, and how much of @time has been binned. */
	double (*binned_ns)[STATE_COUNT];
	uint64_t spread_ns[STATE_COUNT], spread_held_ns;
};

struct exits {
	struct pairing_context context;
	struct schedule schedule;
	struct quotas quotas;
	GPtrArray *vcpus; /* In the order that they were met. */
	GHashTable *set_aside; /* Those whose thread has turned to another, by their struct thread. */
	uint64_t end_ns;
	struct time_bins bins;
	bool guest_flag_is_loose; /* A sample between an exit and its entry can be marked as the guest's. */
};

/* NULL for a recording with no readable kvm_exit event. Borrows its arguments. */
struct exits *exits_create(const struct recording *recording, struct stacks *stacks);
void exits_destroy(struct exits *exits);

/* Time is counted only from @start_ns to @end_ns. */
void exits_begin(struct exits *exits, const struct exit_sink *sink, uint64_t start_ns, uint64_t end_ns);

/* Call it for a record that is not a sample before applying that record to the machines. */
void exits_observe(struct exits *exits, const struct record *record);

/* The name of an MSR, a hypercall or a wait, or NULL. */
const char *exits_access_name(const struct exits *exits, struct access access);

/* The exit that the thread is handling now, or NULL. */
struct pairing *exits_open_on(struct exits *exits, int32_t tid);

/* Brings each vCPU's time up to the end. With @for_good, the exits that are open get no entry. */
void exits_settle(struct exits *exits, bool for_good);

/* Starts the times anew, and drops the vCPUs that have ended and whose waits are all explained. */
void exits_forget_times(struct exits *exits);
