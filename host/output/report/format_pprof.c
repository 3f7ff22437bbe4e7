#include "host/output/pprof/pprof_profile.h"
#include "host/output/report/formats.h"

/* Recordings that do not all tell the time of day have no start, nor a length in common. */
static void set_time(struct pprof_profile *profile, struct report_inputs inputs)
{
	int64_t start = INT64_MAX, end = 0;

	FOR_EACH_INPUT (input, inputs) {
		if (!input->title)
			continue;
		start = MIN(start, report_input_time_of_day(input, input->start_ns));
		end = MAX(end, report_input_time_of_day(input, input->end_ns));
	}
	profile->start_ns = start;
	if (inputs.count == 1)
		profile->duration_ns = (int64_t)MIN(inputs.at->end_ns - inputs.at->start_ns, INT64_MAX);
	else if (start && end > start)
		profile->duration_ns = end - start;
}

void format_pprof(const struct report *report, FILE *out)
{
	SCOPED(pprof_profile_deinit) struct pprof_profile profile;
	g_autofree char *first_event = NULL;

	pprof_profile_init(&profile, false, report->frames_have_lines);
	READ_EACH_INPUT (input, report->inputs) {
		pprof_profile_add(&profile, input);
		if (!first_event && input->pipeline->recording->metadata.events.events->len)
			first_event = g_strdup(pipeline_event(input->pipeline, 0)->name);
	}
	/* An idle host's profile must have the columns of a busy one's. */
	if (!profile.events->len && first_event)
		g_ptr_array_add(profile.events, TAKE(first_event));
	g_ptr_array_extend_and_steal(profile.comments, report_inputs_caveats(report->inputs, true));
	set_time(&profile, report->inputs);
	pprof_write(&profile, out);
}
