/* Exits added up: a bucket for each distinct combination of ids, with a histogram of its times. */
#pragma once

#include "host/analysis/profile.h"

enum {
	MAX_LISTED_EXITS = 100000,
	TIMES_IN_A_BATCH = 64,
};

struct exit_figures {
	uint64_t count, timed, total_ns, max_ns;
	uint64_t waited_ns; /* Of the total: for a host CPU or for quota. */
};

struct exit_bucket {
	struct attributed at;
	uint32_t mark;
	bool is_halt, is_shown;
	struct exit_figures figures;
};

struct exit_profile {
	bool by_cpu;
	uint64_t slow_ns; /* Unless it is 0, only slower exits count, and no halts. They are listed too. */
	uint64_t last; /* How many of each thread's latest exits are listed. */

	struct intern keys;
	GArray *buckets;
	struct intern bins; /* (bucket, bin), with a count and the longest time in it. */
	/* Times that are not yet in @bins. exit_profile_select() adds the last batch. */
	uint64_t waiting_keys[TIMES_IN_A_BATCH], waiting_ns[TIMES_IN_A_BATCH];
	uint32_t waiting_counts[TIMES_IN_A_BATCH];
	size_t waiting;
	GPtrArray *latest; /* By thread: a GQueue of struct exit, or NULL. */
	GArray *listed; /* struct exit. After exit_profile_select(), in time order. */
	uint64_t all, with_stack, unlisted;
};

/* The caller sets @by_cpu, @slow_ns and @last first. */
void exit_profile_init(struct exit_profile *profile);
void exit_profile_deinit(struct exit_profile *profile);

/* For a struct exit_sink, whose context is the profile. */
void exit_profile_add(void *context, const struct exit *exit);

/* Marks the exits that pass @filter as shown. The pipeline must have named its locations. */
void exit_profile_select(struct exit_profile *profile, const struct pipeline *pipeline,
			 const struct filter *filter);

static inline const struct exit_bucket *exit_profile_bucket(const struct exit_profile *profile, size_t index)
{
	return &g_array_index(profile->buckets, struct exit_bucket, index);
}

/* Fills @ret with the stacks of the exits that are shown, each ending in its reason. A halt has no period. */
void exit_profile_stacks(const struct exit_profile *profile, struct pipeline *pipeline, struct profile *ret);

/* An array of struct unresolved_count, the largest first. */
GArray *exit_profile_unresolved(const struct exit_profile *profile, const struct pipeline *pipeline);

static inline void exit_figures_add(struct exit_figures *sum, struct exit_figures more)
{
	sum->count += more.count;
	sum->timed += more.timed;
	sum->total_ns += more.total_ns;
	sum->waited_ns += more.waited_ns;
	sum->max_ns = MAX(sum->max_ns, more.max_ns);
}
