/*
 * What a report is made from: one input for each recording. Their pipelines share one pool of texts. Of many
 * recordings only one is in memory at a time, so an output goes through them once, with READ_EACH_INPUT.
 */
#pragma once

#include "host/analysis/profile.h"

struct diagnosis;
struct timeline;

enum {
	MOST_LISTED_INPUTS = 10 /* More are summed up. */
};

/* What is kept of an input that has been read. Its texts are in the pool. */
struct input_summary {
	struct counts total;
	uint64_t all_samples, lost; /* Whatever the filters. */
	uint64_t first_ns, last_ns; /* Of the recording's samples. */
	struct clock_reference clock;
	const char *hostname; /* Or NULL. */
	bool has_branches;
	GPtrArray *events; /* The names of those that have buckets, in the recording's order. */
	GPtrArray *warnings, *caveats; /* The reader's, which it has given already; and the others. */
	GArray *drops; /* struct drop */
	GArray *unresolved; /* struct unresolved_count */
};

struct report_input {
	const char *title; /* The recording's name, printable. NULL unless it has been read. */
	const struct pipeline *pipeline; /* NULL unless it is in memory, like the other pointers. */
	const struct profile *profile;
	const struct timeline *timeline; /* NULL unless the output needs one. */
	/* From the first sample to the last, or what --time leaves of that. */
	uint64_t start_ns, end_ns;
	/* For the page of a recording with exits or waits. Else NULL. */
	const struct diagnosis *diagnosis;
	const struct profile *waits;
	struct input_summary summary;
};

struct report_inputs {
	const struct report_input *at;
	size_t count;
	/* Brings an input into memory in place of the one before. False if it is left out. NULL if all are
	 * there. */
	bool (*load)(void *context, size_t index);
	void *context;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their first argument. */
#define FOR_EACH_INPUT(input, inputs)                                                                \
	for (const struct report_input *input = (inputs).at; (input) < (inputs).at + (inputs).count; \
	     (input)++)
#define READ_EACH_INPUT(input, inputs) \
	FOR_EACH_INPUT (input, inputs) \
		if (!(inputs).load || (inputs).load((inputs).context, (size_t)((input) - (inputs).at)))
#define FOR_EACH_BUCKET(bucket, input)                                                               \
	for (const struct bucket *bucket = (const struct bucket *)(input)->profile->buckets->data,   \
				 *bucket##_end = (input)->profile->buckets->len                      \
							 ? (bucket) + (input)->profile->buckets->len \
							 : (bucket);                                 \
	     (bucket) != bucket##_end; (bucket)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Events go by their names, since their order differs between recordings. */
#define ALL_EVENTS NULL

static inline const char *bucket_event(const struct report_input *input, const struct bucket *bucket)
{
	return pipeline_event(input->pipeline, bucket->sample.event)->name;
}

static inline bool bucket_is_of(const struct report_input *input, const struct bucket *bucket,
				const char *event)
{
	return event == ALL_EVENTS || bucket_event(input, bucket) == event ||
	       g_str_equal(bucket_event(input, bucket), event);
}

void input_summary_init(struct input_summary *summary);
/* Of an input that is in memory. */
void input_summary_fill(struct input_summary *summary, const struct report_input *input,
			const struct filter *filter);
void input_summary_deinit(struct input_summary *summary);

/* The rest is of the inputs that have been read. */

/* The names of the events that have buckets, in the recordings' order. The array borrows them. */
GPtrArray *report_inputs_events(struct report_inputs inputs);
/* Adds those of one input that @names lacks. */
void report_input_add_events(const struct report_input *input, GPtrArray *names);
struct counts report_inputs_total(struct report_inputs inputs);
uint64_t report_inputs_lost(struct report_inputs inputs);
/* An array of struct unresolved_count, the largest first. */
GArray *report_inputs_unresolved(struct report_inputs inputs);
/* Each recording's caveats, after its title if there are several. The array owns its texts. */
GPtrArray *report_inputs_caveats(struct report_inputs inputs, bool with_readers_warnings);

/* A time on the samples' clock in ns since 1970, or 0 if the recording does not say what time it was. */
int64_t report_input_time_of_day(const struct report_input *input, uint64_t time_ns);

/* The host that it was recorded on, or else its title. */
const char *report_input_host(const struct report_input *input);
