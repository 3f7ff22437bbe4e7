/* Samples added up: one bucket for each distinct combination of ids, however many samples there are. */
#pragma once

#include "host/analysis/filter.h"
#include "host/base/time_bins.h"

#define NO_BUCKET UINT32_MAX

struct counts {
	uint64_t samples, period;
};

struct bucket {
	struct attributed sample;
	struct counts counts;
};

struct binned_counts {
	uint32_t row, bin;
	struct counts counts;
};

struct profile {
	struct intern table;
	bool by_cpu; /* Without it every bucket's CPU is NO_CPU. */
	GArray *buckets; /* Set by profile_select(), like the next. */
	uint32_t *bucket_of_row; /* Its index, or NO_BUCKET. */
	struct counts total;
	struct time_bins bins;
	GArray *binned; /* struct binned_counts, if there are bins. A row and bin seldom come twice. */
};

void profile_init(struct profile *profile, bool by_cpu, bool by_details);
void profile_deinit(struct profile *profile);
/* Before the first sample. Bins of no width change nothing. */
void profile_count_in_bins(struct profile *profile, struct time_bins bins);

/* A sample_sink, whose context is the profile. */
struct error *profile_add(void *context, const struct sample_batch *batch);

/* The same, and gives each sample's row. */
void profile_add_rows(struct profile *profile, const struct sample_batch *batch, uint32_t *ret_rows);

/* Makes buckets of the rows that pass @filter, merging those with one stand-in. The pipeline must have named
 * its locations. @shaper may be NULL. */
void profile_select(struct profile *profile, const struct pipeline *pipeline, struct shaper *shaper,
		    const struct filter *filter);

static inline const struct bucket *profile_bucket(const struct profile *profile, size_t index)
{
	return &g_array_index(profile->buckets, struct bucket, index);
}

static inline void counts_add(struct counts *sum, struct counts more)
{
	sum->samples += more.samples;
	sum->period += more.period;
}
