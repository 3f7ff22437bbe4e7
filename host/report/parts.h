/* What a report is made from: one part for each recording. Their pipelines share one pool of texts. */
#pragma once

#include "host/report/profile.h"

struct timeline;

struct part {
	const char *title; /* The recording's name, printable. */
	const struct pipeline *pipeline;
	const struct profile *profile;
	const struct timeline *timeline; /* NULL unless the output needs one. */
	uint64_t start_ns,
		end_ns; /* The time from its first sample to its last, or what --time leaves of it. */
};

struct parts {
	const struct part *at;
	size_t count;
};

#define ONE_PART(pipeline, profile) ((struct parts){ &(struct part){ NULL, pipeline, profile }, 1 })
/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their first argument. */
#define FOR_EACH_PART(part, parts) \
	for (const struct part *part = (parts).at; (part) < (parts).at + (parts).count; (part)++)
#define FOR_EACH_BUCKET(bucket, part)                                                               \
	for (const struct bucket *bucket = (const struct bucket *)(part)->profile->buckets->data,   \
				 *bucket##_end = (part)->profile->buckets->len                      \
							 ? (bucket) + (part)->profile->buckets->len \
							 : (bucket);                                \
	     (bucket) != bucket##_end; (bucket)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Events go by their names, since their order differs between recordings. */
#define ALL_EVENTS NULL

static inline const char *bucket_event(const struct part *part, const struct bucket *bucket)
{
	return pipeline_event(part->pipeline, bucket->sample.event)->name;
}

static inline bool bucket_is_of(const struct part *part, const struct bucket *bucket, const char *event)
{
	return event == ALL_EVENTS || bucket_event(part, bucket) == event ||
	       g_str_equal(bucket_event(part, bucket), event);
}

/* The names of the events that have buckets, in the recordings' order. The array borrows them. */
GPtrArray *parts_events(struct parts parts);
struct counts parts_total(struct parts parts);
uint64_t parts_lost(struct parts parts);

/* A time on the samples' clock in ns since 1970, or 0 if the recording does not say what time it was. */
int64_t part_time_of_day(const struct part *part, uint64_t time_ns);

/* The host that it was recorded on, or else its title. */
const char *part_host(const struct part *part);
