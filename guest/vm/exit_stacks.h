/* Turns the captures that were made at exits into samples of kvmprof's own event. It belongs to the sampler's
 * thread. */
#pragma once

#include "guest/vm/tracer.h"

struct exit_stacks {
	const struct event *event; /* NULL unless exits are recorded. */
	struct drop_tally *drops; /* Borrowed. */
	GQueue waiting; /* struct observation */
	size_t size;
};

void exit_stacks_deinit(struct exit_stacks *stacks);

void exit_stacks_add(struct exit_stacks *stacks, struct tracer *tracer, const struct capture *capture);

/* Writes those up to @until_ns, by when the recorder has told of the programs that they may be in. */
void exit_stacks_write(struct exit_stacks *stacks, struct tracer *tracer, uint64_t until_ns);
