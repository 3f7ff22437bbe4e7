/*
 * Unwinds the stacks of a guest's processes, and owns their files. A stack that needs a large file, or one
 * from the guest's disks, waits in the spool, and its frames follow in a note.
 */
#pragma once

#include "guest/unwind/user_sample.h"

struct user_stacks;

/* Borrows both. */
struct user_stacks *user_stacks_create(struct guest *guest, int spool_fd);
void user_stacks_destroy(struct user_stacks *stacks);

/* A file with the next number, which lives as long as @stacks. */
struct guest_file *user_stacks_add_file(struct user_stacks *stacks, const char *path);

void user_stacks_unwind(struct user_stacks *stacks, const struct user_sample *sample, struct chain *chain);
/* The same for a stack that cannot wait. Returns false, and appends nothing, if it would have to. */
bool user_stacks_try(struct user_stacks *stacks, const struct user_sample *sample, struct chain *chain);

/* Each second. In a live view no stack waits, and this takes up the files that have come from the disks. */
void user_stacks_poll(struct user_stacks *stacks);

/* Sampling ended at @end_ns. A few seconds later, no more files are looked for except on the disks. */
void user_stacks_hurry(struct user_stacks *stacks, uint64_t end_ns);

/* How many stacks wait for the disks, and permission to read those until none does. */
uint64_t user_stacks_waiting(const struct user_stacks *stacks);
void user_stacks_allow_disks(struct user_stacks *stacks);

/* Gives the names of the functions that were met, and takes one step with the waiting stacks. Returns whether
 * there is another. */
bool user_stacks_advance(struct user_stacks *stacks);
