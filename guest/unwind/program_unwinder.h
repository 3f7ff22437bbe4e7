/* Unwinds a guest's program, and first finds its stack pointer where the CPU has hidden that. */
#pragma once

#include "host/stacks/unwind.h"

struct program_job {
	struct unwind_job unwind;
	/* Like find_code, for an address that may prove to be in no frame. */
	struct code_place (*peek_code)(void *context, uint64_t address);
	/* Reads the program's memory as it is now. It may be NULL. */
	bool (*read_word)(void *context, uint64_t address, uint64_t *ret);
	uint32_t space; /* Jobs with one number have the same code at the same addresses. */
	struct interruption *interruption; /* For bare code, gets the innermost. It may be NULL. */
};

/* Where a stack passes from an exception's handler to the code that it interrupted. */
struct interruption {
	size_t index; /* Of that code's marker in the chain. 0 if there is none. */
	bool has_vector;
	uint64_t vector, error; /* As the handlers of selftests and kvm-unit-tests push them. */
};

/* An architecture's way through code that runs with no operating system. */
struct bare_walker {
	bool needs_sp;
	void *(*create)(struct unwinder *unwinder);
	void (*destroy)(void *state);
	void (*walk)(void *state, const struct unwind_job *job, struct chain *chain,
		     struct interruption *ret);
};

/* What a search for the stack pointer has shown. */
struct sp_finding {
	enum {
		SP_NOT_FOUND,
		SP_PENDING, /* It met a file that is still being looked for. */
		SP_FOUND,
		SP_OUTERMOST, /* The innermost function has no caller. */
		SP_AMBIGUOUS, /* Several fit, and their stacks all end in @outer. */
	} outcome;
	uint64_t sp;
	const GArray
		*outer; /* Return addresses (uint64_t), the innermost first. Valid until the next search. */
};

/* An architecture's way to search. Its state borrows the unwinder. */
struct sp_finder {
	void *(*create)(struct unwinder *unwinder);
	void (*destroy)(void *state);
	struct sp_finding (*find)(void *state, const struct program_job *job);
};

/* It remembers the binaries that it has met, which must outlive it. */
struct program_unwinder;

struct program_unwinder *program_unwinder_create(void);
void program_unwinder_destroy(struct program_unwinder *unwinder);

/* As unwind(). */
bool program_unwind(struct program_unwinder *unwinder, const struct program_job *job, struct chain *chain);
