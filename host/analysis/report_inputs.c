#include "host/analysis/report_inputs.h"

GPtrArray *report_inputs_events(struct report_inputs inputs)
{
	GPtrArray *names = g_ptr_array_new();

	FOR_EACH_INPUT(input, inputs)
	{
		size_t count = input->pipeline->recording->metadata.events.events->len;
		g_autofree bool *is_known = g_new0(bool, count + 1);
		FOR_EACH_BUCKET (bucket, input)
			is_known[bucket->sample.event] = true;
		for (uint32_t i = 0; i < count; i++) {
			char *name = pipeline_event(input->pipeline, i)->name;
			if (is_known[i] && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
				g_ptr_array_add(names, name);
		}
	}
	return names;
}

struct counts report_inputs_total(struct report_inputs inputs)
{
	struct counts total = { 0 };

	FOR_EACH_INPUT(input, inputs)
	counts_add(&total, input->profile->total);
	return total;
}

uint64_t report_inputs_lost(struct report_inputs inputs)
{
	uint64_t lost = 0;

	FOR_EACH_INPUT(input, inputs)
	lost += input->pipeline->recording->lost;
	return lost;
}

int64_t report_input_time_of_day(const struct report_input *input, uint64_t time_ns)
{
	struct clock_reference clock = input->pipeline->recording->metadata.clock;
	/* With no sample, the recording's start is all that is known. */
	uint64_t wall_ns = clock.wall_ns + (time_ns ? time_ns - clock.sample_ns : 0);

	return clock.wall_ns && wall_ns <= INT64_MAX ? (int64_t)wall_ns : 0;
}

const char *report_input_host(const struct report_input *input)
{
	const char *hostname = input->pipeline->recording->metadata.hostname;

	return hostname ? hostname : input->title;
}
