/* Call stacks as a tree of locations: a stack's id is that of its innermost node, and equal stacks share one.
 */
#pragma once

#include "host/machine/locations.h"
#include "host/perfdata/chain.h"
#include "host/stacks/user_frames.h"

#define NO_STACK UINT32_MAX

enum {
	/* The last address may bring a cut of its own. */
	STACK_FRAME_ROOM = RECORD_MAX_SIZE / sizeof(uint64_t) + MAX_CHAIN_FRAMES + CHAIN_TAIL_WORDS + 1
};

struct stacks {
	_Alignas(INTERN_ALIGNMENT) struct intern nodes;
	_Alignas(INTERN_ALIGNMENT) struct locations *locations; /* Borrowed. */
	struct user_frames *user_frames;
	const struct deferred_chains *deferred; /* Borrowed. */
	bool stitch_calls, branch_history;

	/* Scratch buffers for one chain. */
	struct location_key *keys;
	uint64_t *addresses;
	uint32_t *location_ids;
};

void stacks_init(struct stacks *stacks, struct locations *locations, struct dso_files *files,
		 const struct warnings *warnings);
void stacks_deinit(struct stacks *stacks);

/* The frames that led to a sample's own address, on top of @root. Either may be NO_STACK. */
uint32_t stacks_add_callers(struct stacks *stacks, const struct record *sample, struct thread *thread,
			    uint32_t root);

struct found_callers {
	uint32_t count; /* At most STACK_FRAME_ROOM. */
	/* They depend on more than the chain, the kernels, and the maps of the thread's process and task. */
	bool needs_more;
};

/* Only the keys of those frames, from the innermost on. */
struct found_callers stacks_find_callers(struct stacks *stacks, const struct record *sample,
					 struct thread *thread, struct location_key *ret);

static inline uint32_t stacks_push(struct stacks *stacks, uint32_t stack, uint32_t location)
{
	return intern_add(&stacks->nodes, &(uint64_t){ intern_pair(stack, location) });
}

static inline uint32_t stacks_location(const struct stacks *stacks, uint32_t stack)
{
	return (uint32_t)*intern_row(&stacks->nodes, stack);
}

/* The stack without its innermost frame, or NO_STACK. */
static inline uint32_t stacks_caller(const struct stacks *stacks, uint32_t stack)
{
	return (uint32_t)(*intern_row(&stacks->nodes, stack) >> 32);
}
