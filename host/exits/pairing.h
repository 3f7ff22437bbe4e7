/* Follows one vCPU thread's exits, from each to the entry after it. */
#pragma once

#include "host/arch/arch.h"
#include "host/exits/causes.h"
#include "host/exits/lost_intervals.h"
#include "host/stacks/attributed.h"
#include "host/stacks/stacks.h"

#define NO_DURATION UINT64_MAX

/* An exit, or one access to a device during it. */
struct exit {
	struct attributed at;
	uint32_t mark; /* The location of its reason's frame. Only with stacks. */
	uint64_t time_ns, duration_ns;
	uint64_t waited_ns; /* Of its duration: the thread could run, but had no CPU or no quota. */
	struct fault fault;
	bool is_halt, has_stack;
	bool borrows_address; /* The CPU kept none, so it has that of the exit before. */
};

struct exit_sink {
	void (*take)(void *context, const struct exit *exit); /* Or NULL. */
	void *context;
	enum device device; /* Accesses to this kind are wanted instead of exits. */
	bool stacks;
	uint64_t start_ns, end_ns;
};

/* What all threads share. */
struct pairing_context {
	struct stacks *stacks; /* Borrowed. */
	struct traces traces;
	struct causes causes;
	struct lost_intervals spots;
	struct exit_sink sink;
	const struct arch *arch;
};

/* When something began on a thread, and how long that thread had waited in all by then. */
struct moment {
	uint64_t time_ns, waited_ns;
};

struct pairing {
	uint64_t waited_ns; /* In all so far. The caller keeps it up to date. */
	bool runs_guests;
	bool is_open, is_placed;
	struct exit exit;
	struct moment start;
	struct cause cause;
	struct location_key location;
	uint64_t last_address;
	uint32_t whole_stack; /* Up to its mark, once a host's sample has needed it. */

	struct access access; /* The latest of the kind that is wanted. */
	struct moment access_start;
	bool has_read;

	/* From the sample of a stack, for the exit that follows it. */
	bool stack_is_due, stack_is_nested;
	uint64_t stack_address, fault_address;
	uint32_t stack_callers;
	const struct guest_task *stack_task;
};

/* Takes any of KVM's events on @thread. */
void pairing_step(struct pairing *pairing, struct pairing_context *context, struct thread *thread,
		  struct trace trace);

/* No entry will follow. */
void pairing_end(struct pairing *pairing, struct pairing_context *context);

/* The open exit's guest frames, and then its mark. */
uint32_t pairing_stack(struct pairing *pairing, struct pairing_context *context);
