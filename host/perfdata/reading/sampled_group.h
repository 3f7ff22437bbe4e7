/*
 * Samples that read counters, as with perf record -e '{a,b}:S'. One such sample stands for a sample of each
 * member of its group, whose period is what that member has counted since it was last read.
 */
#pragma once

#include "host/base/intern.h"
#include "host/perfdata/record.h"

struct group_member {
	struct event *event;
	uint64_t period;
};

struct sampled_groups {
	struct intern latest; /* Each counter's value, by its id and, where threads inherit it, its thread. */
	GArray *members;
};

void sampled_groups_init(struct sampled_groups *groups);
void sampled_groups_deinit(struct sampled_groups *groups);

static inline bool event_reads_counters(const struct event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_READ && event->attr.read_format & PERF_FORMAT_ID;
}

/*
 * A struct group_member for @sample's own event, and for each other that has counted something. It must be
 * given every sample of an event that reads counters, in order. Valid until the next call.
 */
const GArray *sampled_groups_split(struct sampled_groups *groups, const struct event_list *events,
				   const struct record *sample);
