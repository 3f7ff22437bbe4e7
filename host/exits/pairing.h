/* Follows one vCPU thread's exits, from each to the entry after it. */
#pragma once

#include "host/arch/arch.h"
#include "host/exits/causes.h"
#include "host/exits/lost_intervals.h"
#include "host/stacks/attributed.h"
#include "host/stacks/stacks.h"

#define NO_DURATION UINT64_MAX
#define SHORT_HALT_NS 500000 /* Half of the shortest tick, so that an idle guest's halts are longer. */

/* An exit, or one access to a device during it. */
struct exit {
	struct attributed at;
	uint32_t mark; /* The location of the reason's frame. Only with stacks. */
	uint64_t time_ns, duration_ns;
	/* The part of the duration in which the thread was runnable, but had no CPU or quota. */
	uint64_t waited_ns;
	/* Unless it is 0, this stands for so many that the kernel has counted. The duration is the longest.
	 */
	uint32_t counted, counted_ns;
	struct fault fault;
	const char *ucall; /* In printable words, or NULL. */
	bool is_halt, has_stack;
	bool borrows_address; /* The CPU saved no address, so the exit has that of the one before. */
};

struct exit_sink {
	void (*take)(void *context, const struct exit *exit); /* Or NULL. */
	void *context;
	enum device device; /* Accesses to this kind are wanted instead of exits. */
	bool stacks;
	uint64_t start_ns, end_ns;
};

/* What the pairings of all vCPU threads share. */
struct pairing_context {
	struct stacks *stacks; /* Borrowed. */
	struct traces traces;
	struct causes causes;
	struct lost_intervals lost;
	struct exit_sink sink;
	const struct arch *arch;
};

/* When something began on a thread, and how long that thread had waited in all by then. */
struct moment {
	uint64_t time_ns, waited_ns;
};

struct pairing {
	uint64_t waited_ns; /* The thread's total so far. The caller keeps it up to date. */
	uint64_t short_halts, short_halts_ns; /* Less their waits for a host CPU. */
	bool awaits_page; /* KVM fetches a page in the background during the open exit. The caller sets it. */
	bool runs_guests;
	bool is_open, is_placed;
	struct exit exit;
	struct moment start;
	struct cause cause;
	struct location_key location;
	uint64_t last_address;
	uint32_t whole_stack; /* Caches pairing_stack() for the open exit. */

	struct access access; /* The latest access to the sink's kind of device. */
	struct moment access_start;
	bool has_read;
	struct access early_access; /* One that was traced before its exit, */
	uint64_t early_ns; /* and when. */

	/* From a kvmprof:exit_stack sample, for the kvm_exit that follows it. */
	bool stack_is_due, stack_is_nested;
	uint64_t stack_address, fault_address;
	uint32_t stack_callers;
	const struct guest_task *stack_task;
};

/* Takes any of KVM's events on @thread. */
void pairing_step(struct pairing *pairing, struct pairing_context *context, struct thread *thread,
		  struct trace trace);

/* For an access that KVM does not trace, because it leaves it to the hypervisor. */
void pairing_add_msr(struct pairing *pairing, struct pairing_context *context, struct access access,
		     const struct record *record);

/* Ends the open exit, if any, without an entry and so without a duration. */
void pairing_end(struct pairing *pairing, struct pairing_context *context);

/* The stack of the open exit's guest frames, with the reason's frame innermost. */
uint32_t pairing_stack(struct pairing *pairing, struct pairing_context *context);
