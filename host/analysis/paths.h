/* A report's distinct stacks by their names alone, each with its machine and process. */
#pragma once

#include "host/analysis/named_stacks.h"
#include "host/analysis/table.h"

struct paths {
	struct named_stacks stacks;
	/* (machine, process, innermost node), with the counts and the first input's samples. */
	struct intern lines;
	struct intern loops; /* (line, frames from the innermost), with a struct loop_sums. */
	GPtrArray *names;
	size_t inputs;
};

/* Over the samples whose branch history has a loop in one place. */
struct loop_sums {
	uint64_t iterations, cycles;
};

struct path {
	const char *machine, *process;
	const char *const *frames; /* From the outermost. Valid until the next path is asked for. */
	size_t depth;
	struct counts counts;
	uint64_t first_samples; /* Those of the first input. */
};

void paths_init(struct paths *paths, bool frames_have_lines);
/* Of one event, or of ALL_EVENTS. */
void paths_add(struct paths *paths, const struct report_input *input, const char *event);
void paths_deinit(struct paths *paths);

static inline uint32_t paths_count(const struct paths *paths)
{
	return paths->lines.count;
}

struct path paths_at(const struct paths *paths, uint32_t index);
/* Zeros unless the path's frame @from_innermost stands for a loop. */
struct loop_sums paths_loop(struct paths *paths, uint32_t index, size_t from_innermost);
