/* What a report is made from: one input for each recording. Their pipelines share one pool of texts. */
#pragma once

#include "host/analysis/profile.h"

struct diagnosis;
struct timeline;

struct report_input {
	const char *title; /* The recording's name, printable. */
	const struct pipeline *pipeline;
	const struct profile *profile;
	const struct timeline *timeline; /* NULL unless the output needs one. */
	/* From the first sample to the last, or what --time leaves of that. */
	uint64_t start_ns, end_ns;
	/* For the page of a recording with exits or waits. Else NULL. */
	const struct diagnosis *diagnosis;
	const struct profile *waits;
};

struct report_inputs {
	const struct report_input *at;
	size_t count;
};

#define ONE_INPUT(pipeline, profile) \
	((struct report_inputs){ &(struct report_input){ NULL, pipeline, profile }, 1 })
/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their first argument. */
#define FOR_EACH_INPUT(input, inputs)                                                                \
	for (const struct report_input *input = (inputs).at; (input) < (inputs).at + (inputs).count; \
	     (input)++)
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

/* The names of the events that have buckets, in the recordings' order. The array borrows them. */
GPtrArray *report_inputs_events(struct report_inputs inputs);
struct counts report_inputs_total(struct report_inputs inputs);
uint64_t report_inputs_lost(struct report_inputs inputs);

/* A time on the samples' clock in ns since 1970, or 0 if the recording does not say what time it was. */
int64_t report_input_time_of_day(const struct report_input *input, uint64_t time_ns);

/* The host that it was recorded on, or else its title. */
const char *report_input_host(const struct report_input *input);
