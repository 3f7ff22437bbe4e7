/* Gives runtimes' functions their addresses among RUNTIME_ADDRESSES, and writes the notes that name those. */
#pragma once

#include "guest/unwind/address_space.h"
#include "guest/worker/guest.h"

struct runtime_names;

struct runtime_names *runtime_names_create(struct guest *guest);
void runtime_names_destroy(struct runtime_names *names);

/* The address of line 0 of a function. 0 if there are too many. */
uint64_t runtime_names_add(struct runtime_names *names, const char *path, const char *function);
/* To be called before a stack in @space has that @address. */
void runtime_names_use(struct runtime_names *names, struct address_space *space, uint64_t address);
