/*
 * Unwinds the stacks of guests' processes. One that needs a binary which is still being looked for waits in a
 * nameless temporary file, and its frames follow in a note.
 */
#pragma once

#include "guest/linux/processes.h"
#include "host/names/sources.h"

struct user_stacks;

/* Borrows all three. */
struct user_stacks *user_stacks_create(struct ledger *ledger, struct unwinder *unwinder,
				       const struct symbol_sources *sources);
void user_stacks_destroy(struct user_stacks *stacks); /* It must be idle. */

/* @space may be NULL. */
void user_stacks_unwind(struct user_stacks *stacks, struct known_space *space,
			const struct registers *registers, const struct stack_memory *memory,
			struct chain *chain);

/* Goes on with the stacks whose binaries have come, and writes the names of the functions that were met. */
void user_stacks_advance(struct user_stacks *stacks, bool recording_has_ended);
bool user_stacks_are_idle(const struct user_stacks *stacks);
