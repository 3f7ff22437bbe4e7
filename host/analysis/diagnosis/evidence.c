#include "host/analysis/diagnosis/evidence.h"

#include "host/perfdata/event_names.h"
#include "host/perfdata/guest_waits.h"

enum {
	SHORTEST_SPAN_NS = 100000,
	MOST_SPANS = 1 << 22,
};

static void add_span(GArray *spans, struct vcpu_span span)
{
	g_array_append_vals(spans, &span, spans->len < MOST_SPANS);
}

/* Within an exit, the wait for a host CPU comes last. */
static void add_exit(void *context, const struct exit *exit)
{
	struct evidence *evidence = context;
	uint64_t end_ns = exit->time_ns + exit->duration_ns;

	exit_profile_add(&evidence->exits, exit);
	if (evidence->next_exits.take)
		evidence->next_exits.take(evidence->next_exits.context, exit);
	if (exit->fault.kind == FAULT_MEMORY)
		g_hash_table_add(evidence->memory_faults, GUINT_TO_POINTER(exit->at.cause));
	if (exit->duration_ns == NO_DURATION)
		return;
	if (exit->waited_ns >= SHORTEST_SPAN_NS)
		add_span(evidence->preemptions,
			 (struct vcpu_span){ exit->at, end_ns - exit->waited_ns, end_ns, exit->is_halt });
	if (exit->is_halt && exit->duration_ns - exit->waited_ns >= SHORTEST_SPAN_NS)
		add_span(evidence->activities,
			 (struct vcpu_span){ exit->at, exit->time_ns, end_ns - exit->waited_ns, true });
}

void evidence_init(struct evidence *evidence, const struct pipeline *pipeline,
		   struct pipeline_options *options)
{
	*evidence = (struct evidence){ pipeline, .memory_faults = g_hash_table_new(NULL, NULL),
				       .activities = g_array_new(FALSE, FALSE, sizeof(struct vcpu_span)),
				       .preemptions = g_array_new(FALSE, FALSE, sizeof(struct vcpu_span)),
				       .next_exits = options->exits };
	profile_init(&evidence->samples, false, false);
	profile_init(&evidence->waits, false, true);
	profile_count_in_bins(&evidence->waits, options->bins);
	exit_profile_init(&evidence->exits);
	options->stacks = options->adds_waits = true;
	options->exits = (struct exit_sink){ add_exit, evidence };
}

void evidence_deinit(struct evidence *evidence)
{
	profile_deinit(&evidence->samples);
	profile_deinit(&evidence->waits);
	exit_profile_deinit(&evidence->exits);
	g_hash_table_unref(evidence->memory_faults);
	g_array_unref(evidence->activities);
	g_array_unref(evidence->preemptions);
}

static void batch_add(struct sample_batch *to, const struct sample_batch *from, size_t index)
{
	to->samples[to->count] = from->samples[index];
	to->times_ns[to->count] = from->times_ns[index];
	to->periods[to->count++] = from->periods[index];
}

struct error *evidence_add_samples(void *context, const struct sample_batch *batch)
{
	struct evidence *evidence = context;
	const struct pipeline *pipeline = evidence->pipeline;
	struct sample_batch samples, waits;

	samples.count = waits.count = 0;
	samples.last = waits.last = NULL;
	for (size_t i = 0; i < batch->count; i++) {
		const struct attributed *at = &batch->samples[i];
		const struct event *event = pipeline_event(pipeline, at->event);
		batch_add(event_has_waits(event) ? &waits : &samples, batch, i);
		if (pipeline->exits && !event->is_auxiliary &&
		    locations_at(&pipeline->locations, at->location).space == SPACE_GUEST_KERNEL &&
		    event_is_clock(event->name))
			add_span(evidence->activities,
				 (struct vcpu_span){
					 *at, batch->times_ns[i] - MIN(batch->periods[i], batch->times_ns[i]),
					 batch->times_ns[i] });
	}
	TRY(profile_add(&evidence->samples, &samples));
	TRY(profile_add(&evidence->waits, &waits));
	return evidence->next ? evidence->next(evidence->next_context, &samples) : NULL;
}
