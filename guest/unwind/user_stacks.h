/*
 * Unwinds the stacks of a guest's processes, and owns their files. A stack that needs a file from the guest's
 * disks waits in the spool, and its frames follow in a note.
 */
#pragma once

#include "guest/unwind/address_space.h"
#include "guest/worker/guest.h"

struct user_stacks;

/* Borrows both. */
struct user_stacks *user_stacks_create(struct guest *guest, int spool_fd);
void user_stacks_destroy(struct user_stacks *stacks);

/* A file with the next number, which lives as long as @stacks. */
struct guest_file *user_stacks_add_file(struct user_stacks *stacks, const char *path);

/* @space may be NULL. */
void user_stacks_unwind(struct user_stacks *stacks, struct address_space *space,
			const struct registers *registers, const struct stack_memory *memory,
			struct chain *chain);

/* The same for a stack that cannot wait. Returns false, and appends nothing, if it would have to. */
bool user_stacks_try(struct user_stacks *stacks, const struct address_space *space,
		     const struct registers *registers, const struct stack_memory *memory,
		     struct chain *chain);

/* Sampling ended at @end_ns. A few seconds later, no more files are looked for except on the disks. */
void user_stacks_hurry(struct user_stacks *stacks, uint64_t end_ns);

/* How many stacks wait for the disks, and permission to read those until none does. */
uint64_t user_stacks_waiting(const struct user_stacks *stacks);
void user_stacks_allow_disks(struct user_stacks *stacks);

/* Gives the names of the functions that were met, and takes one step with the waiting stacks. Returns whether
 * there is another. */
bool user_stacks_advance(struct user_stacks *stacks);
