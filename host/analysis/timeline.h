/* What outputs with a time axis need beside a profile: each sample's time, or the exits in each time bin. */
#pragma once

#include "host/analysis/profile.h"

struct __attribute__((packed, aligned(4))) timed_sample {
	uint64_t time_ns;
	uint32_t row; /* Of its bucket, which the profile may have left out. */
};

struct binned_exits {
	struct attributed at; /* Without its callers. */
	uint32_t bin;
	bool is_halt;
	uint64_t count, timed;
	uint64_t total_ns, max_ns; /* Without the waits for a host CPU. */
	uint64_t waited_ns;
};

struct timeline {
	struct profile *profile; /* Borrowed. */
	struct time_bins bins;
	GArray *samples; /* struct timed_sample, in time order. */
	GArray *exits; /* struct binned_exits */
	struct intern exit_keys;
};

struct timeline *timeline_create(struct profile *profile, struct time_bins bins);
void timeline_destroy(struct timeline *timeline); /* Accepts NULL. */

/* A sample_sink that also adds to the profile, and a sink for exits. Their context is the timeline. */
struct error *timeline_add_samples(void *context, const struct sample_batch *batch);
void timeline_add_exit(void *context, const struct exit *exit);

/* Keeps the exits that pass @filter. */
void timeline_select(struct timeline *timeline, const struct pipeline *pipeline, const struct filter *filter);
