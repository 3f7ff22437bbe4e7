/* Keeps the code of the programs' functions that samples were in, so that annotate needs no copy of their
 * files. */
#pragma once

#include "guest/unwind/guest_file.h"
#include "guest/worker/guest.h"

struct sampled_code;

struct sampled_code *sampled_code_create(void);
void sampled_code_destroy(struct sampled_code *code);

/* @file is settled. */
void sampled_code_count(struct sampled_code *code, const struct guest_file *file, uint64_t file_off);
/* Writes the notes for the busiest, and forgets all. */
void sampled_code_give(struct sampled_code *code, struct guest *guest);
