#include "host/session/profiles.h"

#include "host/analysis/diagnosis/diagnosis.h"
#include "host/analysis/timeline.h"
#include "host/perfdata/guest_waits.h"

static void unload(struct report_input *input)
{
	if (input->profile)
		profile_deinit((struct profile *)input->profile);
	g_free((void *)input->profile);
	timeline_destroy((struct timeline *)input->timeline);
	if (input->diagnosis) {
		diagnosis_deinit((struct diagnosis *)input->diagnosis);
		profile_deinit((struct profile *)input->waits);
	}
	g_free((void *)input->diagnosis);
	g_free((void *)input->waits);
	*input = (struct report_input){ input->title, .start_ns = input->start_ns, .end_ns = input->end_ns,
					.summary = input->summary };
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

	options.sink_is_detached = false;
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

static struct error *read_profile(struct profiles *profiles, const struct analysis_input *source,
				  struct report_input *input)
{
	const struct analysis *analysis = profiles->analysis;
	const struct profiles_request *request = &profiles->request;
	struct pipeline_options options = profiles->options;
	struct pipeline *pipeline = source->pipeline;

	TRY(stack_options_apply(profiles->stacks, analysis, source, &options));
	if (request->timing == TIMES_IN_BINS)
		options.bins = (struct time_bins){ pipeline->recording->first_sample_ns,
						   analysis->all.longest_ns / TIME_BINS + 1 };
	struct profile *profile = g_new(struct profile, 1);
	struct timeline *timeline = request->timing ? timeline_create(profile, options.bins) : NULL;
	bool of_each = request->timing == TIME_OF_EACH;

	*input = (struct report_input){ analysis_input_title(source), pipeline, profile, timeline,
					.summary = input->summary };
	time_range_span(source->time, pipeline->recording, &input->start_ns, &input->end_ns);
	profile_init(profile, key_list_has(&request->keys, key_find("cpu")), options.details);
	profile_count_in_bins(profile, options.bins);
	if (request->timing == TIMES_IN_BINS)
		options.exits = (struct exit_sink){ timeline_add_exit, timeline };
	warn_of_missing_fields(source, &request->keys, analysis->options->sinks.warnings);
	if (request->timing == TIMES_IN_BINS && options.samples == PROFILE_SAMPLES &&
	    !analysis->filter->off_cpu &&
	    (pipeline->exits || events_have_waits(&pipeline->recording->metadata.events)))
		TRY(run_with_diagnosis(analysis, source, options, input));
	else
		TRY(analysis_run_input(analysis, source, options,
				       of_each ? timeline_add_samples : profile_add,
				       of_each ? (void *)timeline : profile));

	SCOPED(shaper_deinit) struct shaper shaper;
	shaper_init(&shaper, &analysis->filter->shape, &pipeline->stacks, pipeline->names);
	profile_select(profile, pipeline, &shaper, analysis->filter);
	if (timeline)
		timeline_select(timeline, pipeline, analysis->filter);
	input_summary_fill(&input->summary, input, analysis->filter);
	return NULL;
}

static bool takes_turns(const struct profiles *profiles)
{
	return profiles->analysis->options->paths->len > MOST_KEPT_INPUTS;
}

struct error *profiles_init(struct profiles *profiles, struct analysis *analysis,
			    const struct stack_options *stacks, const struct profiles_request *request)
{
	struct profiles_request whole = *request;

	filter_add_keys(analysis->filter, &whole.keys);
	struct pipeline_options options = {
		.samples = filter_uses(analysis->filter, key_find("event")) ? ALL_SAMPLES : PROFILE_SAMPLES,
		.stacks = request->stacks || key_list_needs_stacks(&whole.keys),
		.merge_threads = request->timing != TIME_OF_EACH &&
				 !key_list_has(&whole.keys, key_find("pid")) &&
				 !key_list_has(&whole.keys, key_find("tid")),
		.merge_unmapped = !request->callers_addresses && !request->frames_have_lines &&
				  !key_list_needs_stacks(&whole.keys) && !stacks->branch_history,
		.by_function = !request->frames_have_lines && !key_list_needs_lines(&whole.keys) &&
			       !stacks->shape.inlines,
		.preload = true,
		.sink_is_detached = true,
		.branches = request->branches,
		.details =
			key_list_details(&whole.keys) | (analysis->filter->off_cpu ? DETAIL(DETAIL_WAIT) : 0),
	};
	*profiles = (struct profiles){ analysis, stacks, whole, options,
				       g_new0(struct report_input, analysis->count) };
	for (size_t i = 0; i < analysis->count; i++)
		input_summary_init(&profiles->inputs[i].summary);
	for (size_t i = 0; i < (takes_turns(profiles) ? 1 : analysis->count); i++)
		TRY(read_profile(profiles, &analysis->inputs[i], &profiles->inputs[i]));
	return NULL;
}

void profiles_deinit(struct profiles *profiles)
{
	for (size_t i = 0; profiles->inputs && i < profiles->analysis->count; i++) {
		unload(&profiles->inputs[i]);
		input_summary_deinit(&profiles->inputs[i].summary);
		g_free((void *)profiles->inputs[i].title);
	}
	g_free(profiles->inputs);
	error_destroy(profiles->failure);
}

static bool load(void *context, size_t index)
{
	struct profiles *profiles = context;
	struct analysis *analysis = profiles->analysis;

	if (!index)
		return true;
	unload(&profiles->inputs[index - 1]);
	analysis_close_input(analysis, &analysis->inputs[index - 1]);
	if (profiles->failure ||
	    (profiles->failure = analysis_open_input(analysis, &analysis->inputs[index])) ||
	    !analysis->inputs[index].pipeline)
		return false;
	profiles->failure = read_profile(profiles, &analysis->inputs[index], &profiles->inputs[index]);
	return !profiles->failure;
}

struct report_inputs profiles_inputs(struct profiles *profiles)
{
	return (struct report_inputs){ profiles->inputs, profiles->analysis->count,
				       takes_turns(profiles) ? load : NULL, profiles };
}

struct error *profiles_finish(struct profiles *profiles)
{
	TRY(TAKE(profiles->failure));
	filter_explain_nothing(profiles->analysis->filter, profiles->analysis->options->sinks.warnings);
	return NULL;
}
