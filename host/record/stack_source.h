/*
 * What gives guests' samples the call chains that the kernel cannot. The recorder calls it on its own thread,
 * and no method but finish() may wait for anything.
 */
#pragma once

#include "host/perfdata/record.h"

struct stack_source {
	const struct stack_source_methods *methods;
	bool only_nesting; /* It tells which samples are of nested guests, and takes none. */
};

struct stack_source_methods {
	/* Before sampling starts, for each descriptor of each event. */
	struct error *(*attach)(struct stack_source *source, const struct event *event, int fd);
	/* Right after sampling has started, and stopped. */
	void (*set_running)(struct stack_source *source, bool running);
	/* Takes a copy of a sample that it will hand back with another chain, or declines it. */
	bool (*take)(struct stack_source *source, const struct record *sample, bool is_nested,
		     const uint8_t *bytes, size_t size);
	/* A process that may end before its maps can be read has mapped code. */
	void (*note_map)(struct stack_source *source, const struct record *map, const uint8_t *bytes,
			 size_t size);
	/* The kernel had no room for some records on this CPU. */
	void (*note_loss)(struct stack_source *source, uint32_t cpu);
	/* Whether a guest's sample is of a guest of its own. It is asked of each, in order. */
	bool (*is_nested)(struct stack_source *source, const struct record *sample);
	/* It follows each drain of the rings. Appends finished samples and notes to @out. Returns how many
	 * samples it has handed back in all. */
	uint64_t (*collect)(struct stack_source *source, GByteArray *out);
	/* No more samples will come. Returns whether collect() now has all that is left. */
	bool (*finish)(struct stack_source *source);
};
