/* Call stacks as a tree of sites: a stack's id is that of its innermost node, and equal stacks share one. */
#pragma once

#include "host/machine/sites.h"

#define NO_STACK UINT32_MAX

struct stacks {
	struct sites *sites; /* Borrowed. */
	struct intern nodes;
	uint32_t *scratch;
};

void stacks_init(struct stacks *stacks, struct sites *sites);
void stacks_deinit(struct stacks *stacks);

/* The stack of a sample whose own address is the site @leaf. It has that frame at least. */
uint32_t stacks_add_sample(struct stacks *stacks, const struct record *sample, struct thread *thread,
			   uint32_t leaf);

static inline uint32_t stacks_site(const struct stacks *stacks, uint32_t stack)
{
	return (uint32_t)*intern_row(&stacks->nodes, stack);
}

/* The stack without its innermost frame, or NO_STACK. */
static inline uint32_t stacks_caller(const struct stacks *stacks, uint32_t stack)
{
	return (uint32_t)(*intern_row(&stacks->nodes, stack) >> 32);
}
