#include "host/report/parts.h"

GPtrArray *parts_events(struct parts parts)
{
	GPtrArray *names = g_ptr_array_new();

	FOR_EACH_PART (part, parts) {
		size_t count = part->pipeline->recording->metadata.events.events->len;
		g_autofree bool *is_met = g_new0(bool, count + 1);
		FOR_EACH_BUCKET (bucket, part)
			is_met[bucket->sample.event] = true;
		for (uint32_t i = 0; i < count; i++) {
			char *name = pipeline_event(part->pipeline, i)->name;
			if (is_met[i] && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
				g_ptr_array_add(names, name);
		}
	}
	return names;
}

struct counts parts_total(struct parts parts)
{
	struct counts total = { 0 };

	FOR_EACH_PART (part, parts)
		counts_add(&total, part->profile->total);
	return total;
}

uint64_t parts_lost(struct parts parts)
{
	uint64_t lost = 0;

	FOR_EACH_PART (part, parts)
		lost += part->pipeline->recording->lost;
	return lost;
}

int64_t part_time_of_day(const struct part *part, uint64_t time_ns)
{
	struct clock_reference clock = part->pipeline->recording->metadata.clock;
	/* With no sample, the recording's start is all that is known. */
	uint64_t wall_ns = clock.wall_ns + (time_ns ? time_ns - clock.sample_ns : 0);

	return clock.wall_ns && wall_ns <= INT64_MAX ? (int64_t)wall_ns : 0;
}

const char *part_host(const struct part *part)
{
	const char *hostname = part->pipeline->recording->metadata.hostname;

	return hostname ? hostname : part->title;
}
