/* Turns captures into call chains, for every kind of guest. It belongs to the sampler's thread. */
#pragma once

#include "guest/linux/processes.h"
#include "host/names/sources.h"
#include "host/perfdata/record.h"

/* A capture, with what had to be looked up before the guest moved on. */
struct observation {
	uint32_t task; /* Or 0. */
	struct known_space *space; /* A share, or NULL. */
	void *test_program; /* For hypervisor_code_find(), or NULL. */
	struct observation *without_sp; /* The same moment without the stack pointer, or NULL. Owned. */
	struct capture capture; /* Its bytes follow. */
};

void observation_destroy(struct observation *observation); /* Accepts NULL. */

/* How the kernel stacks that were found without the stack pointer compare with the whole
 * ones found with it. */
struct comparison {
	uint64_t equal, cut, wrong;
};

struct tracer;

/* Borrows both. */
struct tracer *tracer_create(const struct symbol_sources *sources, struct drop_tally *drops);
void tracer_destroy(struct tracer *tracer); /* It must be idle. */

/* Takes @reader over. A generation that is already known has only changed its modules. */
void tracer_add_guest(struct tracer *tracer, uint64_t generation, struct linux_reader *reader);
void tracer_remove_guest(struct tracer *tracer, uint64_t generation);

/* A map of a process that may be a test program, for when it has ended before its maps could be read. */
void tracer_add_map(struct tracer *tracer, const struct map_record *map);

struct observation *tracer_observe(struct tracer *tracer, const struct capture *capture);

/* Builds the chain of a sample at @ip. Returns why it has neither stack nor process, or 0. */
enum drop_cause tracer_trace(struct tracer *tracer, struct observation *observation, uint64_t ip,
			     uint64_t marker, struct chain *chain);

/* Does the work that had to wait. Returns whether there is none left. */
bool tracer_advance(struct tracer *tracer, bool recording_has_ended);

/* The notes that have been written. The caller adds samples to it, and empties it. */
GByteArray *tracer_output(struct tracer *tracer);
struct comparison tracer_comparison(const struct tracer *tracer);
