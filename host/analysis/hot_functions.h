/* The samples and exits of each function, by their offset in it. Texts are in the pipeline's pool. */
#pragma once

#include "host/analysis/exits/exit_profile.h"

struct code_tally {
	uint64_t samples, period;
	uint64_t exits, timed_exits, exit_ns;
};

/* Samples, or exits of one kind. */
struct hot_spot {
	uint64_t offset;
	const char *reason, *detail; /* Both NULL for samples. The detail may be NO_VALUE. */
	struct code_tally tally;
};

struct hot_function {
	uint32_t location; /* Any location in the function. */
	const struct frame *frame; /* That location's. */
	struct code_tally tally;
	double weight; /* Its share of the samples or of the exits, whichever is more. */
	GArray *spots; /* By offset. At one offset samples come first, and then the commonest exits. */
};

struct hot_functions {
	const struct pipeline *pipeline;
	struct intern keys;
	GArray *all;
	struct code_tally total; /* Including addresses in no function. */
};

void hot_functions_init(struct hot_functions *functions, const struct pipeline *pipeline);
void hot_functions_deinit(struct hot_functions *functions);

void hot_functions_add_samples(struct hot_functions *functions, const struct bucket *bucket);
/* Leaves out exits that no instruction of the guest has caused, such as the host's interrupts. */
void hot_functions_add_exits(struct hot_functions *functions, const struct exit_bucket *bucket);
/* Sorts the functions, the heaviest first. Nothing may be added afterwards. */
void hot_functions_finish(struct hot_functions *functions);

static inline struct hot_function *hot_functions_at(const struct hot_functions *functions, size_t index)
{
	return &g_array_index(functions->all, struct hot_function, index);
}

static inline void tally_add(struct code_tally *sum, struct code_tally more)
{
	sum->samples += more.samples;
	sum->period += more.period;
	sum->exits += more.exits;
	sum->timed_exits += more.timed_exits;
	sum->exit_ns += more.exit_ns;
}

static inline double tally_percent(struct code_tally part, struct code_tally whole)
{
	return whole.period ? 100.0 * (double)part.period / (double)whole.period : 0;
}

static inline double tally_exit_percent(struct code_tally part, struct code_tally whole)
{
	return whole.exits ? 100.0 * (double)part.exits / (double)whole.exits : 0;
}

static inline double tally_weight(struct code_tally part, struct code_tally whole)
{
	return MAX(tally_percent(part, whole), tally_exit_percent(part, whole));
}
