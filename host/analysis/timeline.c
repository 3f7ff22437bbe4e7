#include "host/analysis/timeline.h"

struct timeline *timeline_create(struct profile *profile, struct time_bins bins)
{
	struct timeline timeline = { profile, bins, g_array_new(FALSE, FALSE, sizeof(struct timed_sample)),
				     g_array_new(FALSE, FALSE, sizeof(struct binned_exits)) };

	intern_init(&timeline.exit_keys, 3, 0);
	return g_memdup2(&timeline, sizeof(timeline));
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_array_unref(timeline->samples);
	g_array_unref(timeline->exits);
	intern_deinit(&timeline->exit_keys);
	g_free(timeline);
}

struct error *timeline_add_samples(void *context, const struct sample_batch *batch)
{
	struct timeline *timeline = context;
	struct timed_sample samples[BATCH_SAMPLES];
	uint32_t rows[BATCH_SAMPLES];

	profile_add_rows(timeline->profile, batch, rows);
	for (size_t i = 0; i < batch->count; i++)
		samples[i] = (struct timed_sample){ batch->times_ns[i], rows[i] };
	g_array_append_vals(timeline->samples, samples, batch->count);
	return NULL;
}

void timeline_add_exit(void *context, const struct exit *exit)
{
	struct timeline *timeline = context;
	struct binned_exits added = { exit->at, time_bin_of(&timeline->bins, exit->time_ns), exit->is_halt };
	uint64_t key[] = { intern_pair(exit->at.thread, exit->at.location),
			   intern_pair(exit->at.task, exit->at.cause), added.bin };
	uint32_t id = intern_add(&timeline->exit_keys, key);

	added.at.callers = NO_STACK;
	if (id == timeline->exits->len)
		g_array_append_val(timeline->exits, added);
	struct binned_exits *exits = &g_array_index(timeline->exits, struct binned_exits, id);
	exits->count++;
	if (exit->duration_ns == NO_DURATION)
		return;
	exits->timed++;
	uint64_t waited_ns = MIN(exit->waited_ns, exit->duration_ns);
	exits->waited_ns += waited_ns;
	exits->total_ns += exit->duration_ns - waited_ns;
	exits->max_ns = MAX(exits->max_ns, exit->duration_ns - waited_ns);
}

void timeline_select(struct timeline *timeline, const struct pipeline *pipeline, const struct filter *filter)
{
	struct binned_exits *exits = (struct binned_exits *)timeline->exits->data;
	guint kept = 0;

	for (size_t i = 0; i < timeline->exits->len; i++) {
		if (filter_accepts(filter, pipeline, &exits[i].at))
			exits[kept++] = exits[i];
	}
	g_array_set_size(timeline->exits, kept);
}
