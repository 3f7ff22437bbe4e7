/* Whether a return address in a program can belong to a call that led to a given function. */
#pragma once

#include "guest/arch/x86_64/branches.h"
#include "guest/arch/x86_64/program_code.h"
#include "guest/unwind/program_unwinder.h"

/* By its addresses in the process. */
struct program_function {
	uint64_t start, end;
	unsigned uses; /* enum function_use */
};

/* Remembers what it has read. It borrows the unwinder. */
struct program_calls;

struct program_calls *program_calls_create(struct unwinder *unwinder);
void program_calls_destroy(struct program_calls *calls);

/* Borrows @job for the calls below. */
void program_calls_begin(struct program_calls *calls, const struct program_job *job);
/* Whether an answer since then lacked a file that is still being looked for. */
bool program_calls_met_pending(const struct program_calls *calls);

/* These two are false where there is no file, or no rule. */
bool program_calls_find_function(struct program_calls *calls, uint64_t address, struct program_function *ret);
bool program_calls_frame_size(struct program_calls *calls, uint64_t address, uint64_t *ret);

/* @address is anywhere in the callee. Code with no file may have called anything, or been called through a
 * pointer. */
enum call_link program_calls_link(struct program_calls *calls, uint64_t return_address, uint64_t address);
