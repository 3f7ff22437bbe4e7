#include "host/analysis/report_inputs.h"

#include "host/analysis/caveats.h"
#include "host/analysis/overview.h"

void input_summary_init(struct input_summary *summary)
{
	*summary = (struct input_summary){ .events = g_ptr_array_new(),
					   .warnings = g_ptr_array_new(),
					   .caveats = g_ptr_array_new(),
					   .drops = drop_list_create(),
					   .unresolved = g_array_new(FALSE, FALSE,
								     sizeof(struct unresolved_count)) };
}

void input_summary_deinit(struct input_summary *summary)
{
	g_ptr_array_unref(summary->events);
	g_ptr_array_unref(summary->warnings);
	g_ptr_array_unref(summary->caveats);
	g_array_unref(summary->drops);
	g_array_unref(summary->unresolved);
}

void input_summary_fill(struct input_summary *summary, const struct report_input *input,
			const struct filter *filter)
{
	const struct pipeline *pipeline = input->pipeline;
	const struct recording *recording = pipeline->recording;
	size_t count = recording->metadata.events.events->len;
	g_autofree bool *has_buckets = g_new0(bool, count + 1);
	struct unresolved_counter counter = unresolved_counter_make();

	FOR_EACH_BUCKET (bucket, input) {
		has_buckets[bucket->sample.event] = true;
		unresolved_counter_add(
			&counter, names_frame(pipeline->names, bucket->sample.location)->unresolved_reason,
			bucket->counts.samples);
	}
	input_summary_deinit(summary);
	*summary = (struct input_summary){
		.total = input->profile->total,
		.lost = recording->lost,
		.first_ns = recording->first_sample_ns,
		.last_ns = recording->last_sample_ns,
		.clock = recording->metadata.clock,
		.hostname = recording->metadata.hostname
				    ? names_format(pipeline->names, "%s", recording->metadata.hostname)
				    : NULL,
		.has_branches = pipeline->has_branches,
		.events = g_ptr_array_new(),
		.warnings = g_ptr_array_ref(recording->warnings),
		.caveats = caveats_list(pipeline, filter, false),
		.drops = g_array_ref(recording->drops),
		.unresolved = unresolved_counter_finish(&counter),
	};
	pipeline_sampled_events(pipeline, &summary->all_samples);
	for (uint32_t i = 0; i < count; i++) {
		void *name = has_buckets[i] ? (void *)names_format(pipeline->names, "%s",
								   pipeline_event(pipeline, i)->name)
					    : NULL;
		if (name && !g_ptr_array_find(summary->events, name, NULL))
			g_ptr_array_add(summary->events, name);
	}
}

void report_input_add_events(const struct report_input *input, GPtrArray *names)
{
	for (size_t i = 0; i < input->summary.events->len; i++) {
		if (!g_ptr_array_find(names, input->summary.events->pdata[i], NULL))
			g_ptr_array_add(names, input->summary.events->pdata[i]);
	}
}

GPtrArray *report_inputs_events(struct report_inputs inputs)
{
	GPtrArray *names = g_ptr_array_new();

	FOR_EACH_INPUT (input, inputs)
		report_input_add_events(input, names);
	return names;
}

struct counts report_inputs_total(struct report_inputs inputs)
{
	struct counts total = { 0 };

	FOR_EACH_INPUT (input, inputs)
		counts_add(&total, input->summary.total);
	return total;
}

uint64_t report_inputs_lost(struct report_inputs inputs)
{
	uint64_t lost = 0;

	FOR_EACH_INPUT (input, inputs)
		lost += input->summary.lost;
	return lost;
}

GArray *report_inputs_unresolved(struct report_inputs inputs)
{
	struct unresolved_counter counter = unresolved_counter_make();

	FOR_EACH_INPUT (input, inputs) {
		for (size_t i = 0; i < input->summary.unresolved->len; i++) {
			struct unresolved_count count =
				g_array_index(input->summary.unresolved, struct unresolved_count, i);
			unresolved_counter_add(&counter, count.reason, count.samples);
		}
	}
	return unresolved_counter_finish(&counter);
}

/* A day of periods may say the same 1,440 times. */
struct caveat {
	const char *text, *first_title;
	size_t inputs;
};

static void count_caveats(GArray *caveats, GHashTable *places, const GPtrArray *texts, const char *title)
{
	for (size_t i = 0; i < texts->len; i++) {
		guint place = places ? GPOINTER_TO_UINT(g_hash_table_lookup(places, texts->pdata[i])) : 0;
		if (!place)
			place = g_array_append_vals(caveats, &(struct caveat){ texts->pdata[i], title }, 1)
					->len;
		if (places)
			g_hash_table_insert(places, texts->pdata[i], GUINT_TO_POINTER(place));
		g_array_index(caveats, struct caveat, place - 1).inputs++;
	}
}

GPtrArray *report_inputs_caveats(struct report_inputs inputs, bool with_readers_warnings)
{
	g_autoptr(GArray) caveats = g_array_new(FALSE, FALSE, sizeof(struct caveat));
	g_autoptr(GHashTable) places =
		inputs.count > MOST_LISTED_INPUTS ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
	GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);

	FOR_EACH_INPUT (input, inputs) {
		if (with_readers_warnings)
			count_caveats(caveats, places, input->summary.warnings, input->title);
		count_caveats(caveats, places, input->summary.caveats, input->title);
	}
	for (size_t i = 0; i < caveats->len; i++) {
		const struct caveat *caveat = &g_array_index(caveats, struct caveat, i);
		g_ptr_array_add(texts, inputs.count == 1 ? g_strdup(caveat->text)
				       : caveat->inputs == 1
					       ? g_strconcat(caveat->first_title, ": ", caveat->text, NULL)
					       : g_strdup_printf("%s and %zu more: %s", caveat->first_title,
								 caveat->inputs - 1, caveat->text));
	}
	return texts;
}

int64_t report_input_time_of_day(const struct report_input *input, uint64_t time_ns)
{
	struct clock_reference clock = input->summary.clock;
	/* With no sample, the recording's start is all that is known. */
	uint64_t wall_ns = clock.wall_ns + (time_ns ? time_ns - clock.sample_ns : 0);

	return clock.wall_ns && wall_ns <= INT64_MAX ? (int64_t)wall_ns : 0;
}

const char *report_input_host(const struct report_input *input)
{
	return input->summary.hostname ? input->summary.hostname : input->title;
}
