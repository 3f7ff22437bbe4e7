/* Unwinds a program's stack: by DWARF or Go's table where its file is at hand, and by frame pointers where
 * not. */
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
	uint64_t runtime_address; /* What a JIT calls it: see RUNTIME_ADDRESSES. Or 0. */
};

/* For a caller that judges a walk, and does not only want its frames. */
struct unwind_trace {
	/* Is shown each frame. @sp is 0 if it is not known. Returning false ends the walk. */
	bool (*visit)(struct unwind_trace *trace, uint64_t pc, uint64_t sp, bool is_exact);
	bool ends_by_rule; /* The last function's own rule says that it has no caller. */
	bool lacks_rule; /* A step was taken or tried without one. */
	uint64_t frame_address; /* The last function's CFA, or 0. */
};

struct unwind_job {
	struct registers registers;
	const struct stack_memory *memory;
	struct code_place (*find_code)(void *context, uint64_t address);
	void *context;
	uint64_t marker; /* Goes before each address that is not a return address. */
	bool bare; /* No C library started the code: its stack simply begins at the edge of a page. */
	const struct arch *arch; /* Its unwinding must not be NULL. */
	struct unwind_trace *trace; /* Or NULL. */
	unsigned address_bits; /* Those above may sign a return address. 0 for the architecture's usual
				  number. */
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

enum unwind_step {
	STEP_TAKEN,
	STEP_FAILED,
	STEP_AT_END,
};

struct unwind_frame {
	struct registers registers;
	bool is_exact; /* The program counter is an interrupted instruction's, not a return address. */
	uint64_t frame_address; /* The CFA of the step that led to it, or 0. */
};

/* For a caller with a walk of its own: replaces @frame, which is at @place, with its caller's. */
enum unwind_step unwind_one(struct unwinder *unwinder, const struct unwind_job *job,
			    const struct code_place *place, struct unwind_frame *frame);
bool unwinder_has_rule(struct unwinder *unwinder, const struct arch *arch, const struct code_place *place);

/* How far above the stack pointer the CFA lies at @place, whose address is @pc. False if it counts from
 * elsewhere. */
bool unwinder_frame_size(struct unwinder *unwinder, const struct arch *arch, const struct code_place *place,
			 uint64_t pc, uint64_t *ret);

/* Whether the code at @place still has its return address in the link register, by its DWARF. */
bool unwinder_returns_by_link(struct unwinder *unwinder, const struct arch *arch,
			      const struct code_place *place);
