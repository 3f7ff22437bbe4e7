#include "host/session/profiles.h"

#include "host/analysis/diagnosis/diagnosis.h"
#include "host/analysis/timeline.h"
#include "host/perfdata/guest_waits.h"

static void report_input_clear(void *pointer)
{
	struct report_input *input = pointer;

	profile_deinit((struct profile *)input->profile);
	g_free((void *)input->profile);
	timeline_destroy((struct timeline *)input->timeline);
	g_free((void *)input->title);
	if (input->diagnosis) {
		diagnosis_deinit((struct diagnosis *)input->diagnosis);
		profile_deinit((struct profile *)input->waits);
	}
	g_free((void *)input->diagnosis);
	g_free((void *)input->waits);
}

static uint64_t bin_width_ns(const struct analysis *analysis)
{
	uint64_t longest_ns = 0;

	for (size_t i = 0; i < analysis->count; i++) {
		const struct recording *recording = analysis->inputs[i].pipeline->recording;
		longest_ns = MAX(longest_ns, recording->last_sample_ns - recording->first_sample_ns);
	}
	return longest_ns / TIME_BINS + 1;
}

static void warn_of_missing_fields(const struct analysis_input *source, const struct key_list *keys,
				   const struct warnings *warnings)
{
	for (size_t i = 0; i < keys->count; i++) {
		if (keys->at[i]->field && !pipeline_has_fields(source->pipeline, keys->at[i]->field))
			warnings_add(warnings, "%s has nothing for the key %s: %s", source->path,
				     keys->at[i]->name, keys->at[i]->help);
	}
}

static struct error *run_with_diagnosis(const struct analysis *analysis, const struct analysis_input *source,
					struct pipeline_options options, struct report_input *input)
{
	struct pipeline *pipeline = source->pipeline;
	SCOPED(evidence_deinit) struct evidence evidence;
	struct diagnosis diagnosis;

	evidence_init(&evidence, pipeline, &options);
	evidence.next = profile_add;
	evidence.next_context = (void *)input->profile;
	TRY(analysis_run_input(analysis, source, options, evidence_add_samples, &evidence));
	diagnosis_init(&diagnosis, pipeline, &evidence, analysis->filter, input->start_ns, input->end_ns);
	input->diagnosis = g_memdup2(&diagnosis, sizeof(diagnosis));

	SCOPED(shaper_deinit) struct shaper shaper;
	struct profile *waits = g_memdup2(&evidence.waits, sizeof(*waits));
	profile_init(&evidence.waits, false, false);
	shaper_init(&shaper, &analysis->filter->shape, &pipeline->stacks, pipeline->names);
	waits->total = (struct counts){ 0 };
	profile_select(waits, pipeline, &shaper, analysis->filter);
	input->waits = waits;
	return NULL;
}

static struct error *add_profile(struct profiles *profiles, const struct analysis_input *source,
				 struct pipeline_options options, const struct profiles_request *request)
{
	const struct analysis *analysis = profiles->analysis;
	struct pipeline *pipeline = source->pipeline;
	struct profile *profile = g_new(struct profile, 1);
	struct timeline *timeline =
		request->timing
			? timeline_create(profile, (struct time_bins){ pipeline->recording->first_sample_ns,
								       options.bin_ns })
			: NULL;
	struct report_input input = { analysis_input_title(source), pipeline, profile, timeline };
	bool of_each = request->timing == TIME_OF_EACH;

	time_range_span(analysis->options->time, pipeline->recording, &input.start_ns, &input.end_ns);
	profile_init(profile, key_list_has(&request->keys, key_find("cpu")), options.details);
	g_array_append_val(profiles->inputs, input);
	if (request->timing == TIMES_IN_BINS)
		options.exits = (struct exit_sink){ timeline_add_exit, timeline };
	warn_of_missing_fields(source, &request->keys, analysis->options->sinks.warnings);
	if (request->timing == TIMES_IN_BINS && options.samples == PROFILE_SAMPLES &&
	    !analysis->filter->off_cpu &&
	    (pipeline->exits || events_have_waits(&pipeline->recording->metadata.events)))
		TRY(run_with_diagnosis(
			analysis, source, options,
			&g_array_index(profiles->inputs, struct report_input, profiles->inputs->len - 1)));
	else
		TRY(analysis_run_input(analysis, source, options,
				       of_each ? timeline_add_samples : profile_add,
				       of_each ? (void *)timeline : profile));

	SCOPED(shaper_deinit) struct shaper shaper;
	shaper_init(&shaper, &analysis->filter->shape, &pipeline->stacks, pipeline->names);
	profile_select(profile, pipeline, &shaper, analysis->filter);
	if (timeline)
		timeline_select(timeline, pipeline, &shaper, analysis->filter);
	return NULL;
}

struct error *profiles_init(struct profiles *profiles, const struct analysis *analysis,
			    const struct stack_options *stacks, const struct profiles_request *request)
{
	struct profiles_request whole = *request;

	profiles->analysis = analysis;
	profiles->inputs = g_array_new(FALSE, FALSE, sizeof(struct report_input));
	g_array_set_clear_func(profiles->inputs, report_input_clear);
	filter_add_keys(analysis->filter, &whole.keys);
	struct pipeline_options options = {
		.samples = filter_uses(analysis->filter, key_find("event")) ? ALL_SAMPLES : PROFILE_SAMPLES,
		.stacks = request->stacks || key_list_needs_stacks(&whole.keys),
		.merge_threads = request->timing != TIME_OF_EACH &&
				 !key_list_has(&whole.keys, key_find("pid")) &&
				 !key_list_has(&whole.keys, key_find("tid")),
		.merge_unmapped = !request->callers_addresses && !key_list_needs_stacks(&whole.keys) &&
				  !stacks->branch_history,
		.preload = true,
		.branches = request->branches,
		.details = key_list_details(&whole.keys) |
			   (request->timing == TIMES_IN_BINS ? DETAIL(DETAIL_TIME_BIN) : 0) |
			   (analysis->filter->off_cpu ? DETAIL(DETAIL_WAIT) : 0),
		.bin_ns = request->timing == TIMES_IN_BINS ? bin_width_ns(analysis) : 0,
	};
	for (size_t i = 0; i < analysis->count; i++) {
		TRY(stack_options_apply(stacks, analysis, &analysis->inputs[i], &options));
		TRY(add_profile(profiles, &analysis->inputs[i], options, &whole));
	}
	filter_explain_nothing(analysis->filter, analysis->options->sinks.warnings);
	return NULL;
}

void profiles_deinit(struct profiles *profiles)
{
	g_clear_pointer(&profiles->inputs, g_array_unref);
}

struct report_inputs profiles_inputs(const struct profiles *profiles)
{
	return (struct report_inputs){ (const struct report_input *)profiles->inputs->data,
				       profiles->inputs->len };
}
