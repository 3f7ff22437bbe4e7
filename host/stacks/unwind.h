/* Unwinds a program's stack: by DWARF where its file is at hand, and by frame pointers where not. */
#pragma once

#include "host/arch/arch.h"
#include "host/perfdata/chain.h"
#include "host/stacks/machine_state.h"
#include "host/symbols/binary.h"

/* What lies at an address of the program. */
struct code_place {
	bool is_code;
	bool is_opaque; /* Nothing is known of the code, not even that it keeps frame pointers. */
	bool pending; /* The code's file is still being looked for. */
	const struct binary *binary; /* Or NULL. It must outlive the unwinder. */
	uint64_t address; /* In the binary. */
};

struct unwind_job {
	struct registers registers;
	const struct stack_memory *memory;
	struct code_place (*find_code)(void *context, uint64_t address);
	void *context;
	uint64_t marker; /* Goes before each address that is not a return address. */
	bool bare; /* No C library started the code: its stack simply begins at the edge of a page. */
	const struct arch *arch; /* Its unwinding must not be NULL. */
};

/* Remembers the rule for each address that it has met. Not thread-safe. */
struct unwinder;

struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);
DEFINE_RELEASE(unwinder)

/*
 * Appends the frames, from the program counter on, with CONTEXT_CUT where some are missing. Returns false,
 * and appends nothing, if it met a file that is pending.
 */
bool unwind(struct unwinder *unwinder, const struct unwind_job *job, struct chain *chain);

/* Whether the code at @place still has its return address in the link register, by its DWARF. */
bool unwinder_returns_by_link(struct unwinder *unwinder, const struct arch *arch,
			      const struct code_place *place);
