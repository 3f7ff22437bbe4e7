/*
 * Recognises a call chain that has been met under the same maps, so that its frames are not looked up again.
 * One thread may find callers while another resolves them, in the same order.
 */
#pragma once

#include "host/stacks/stacks.h"

#define NO_SLOT UINT32_MAX

struct known_chains;

/* For about that many @samples. */
struct known_chains *known_chains_create(uint64_t samples);
void known_chains_destroy(struct known_chains *known);
DEFINE_RELEASE(known_chains)

struct keyed_callers {
	uint32_t keys; /* How many were made: none for a known chain. */
	uint32_t slot; /* Where its stack is, or is to be kept. Or NO_SLOT. */
};

struct chain_digest {
	uint64_t tag;
	uint32_t slot; /* Or NO_SLOT. */
};

/* For each record. It is called some records ahead, so that their slots come from memory meanwhile. */
void known_chains_digest(const struct known_chains *known, const struct record *records, size_t count,
			 struct chain_digest *ret);

struct chain_query {
	const struct record *sample;
	struct chain_digest digest;
	struct thread *thread;
	uint32_t root; /* What the frames will go on top of. */
};

/* As stacks_find_callers(). Returns the number of frames, known or not. */
size_t known_chains_find_callers(struct known_chains *known, struct stacks *stacks,
				 const struct chain_query *query, struct location_key *ret_keys,
				 struct keyed_callers *ret);

/* The stack of @callers. @stack is what their keys have led to. */
uint32_t known_chains_resolve(struct known_chains *known, struct keyed_callers callers, uint32_t stack);
