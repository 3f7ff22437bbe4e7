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

const char *part_host(const struct part *part)
{
	const char *hostname = part->pipeline->recording->metadata.hostname;

	return hostname ? hostname : part->title;
}
