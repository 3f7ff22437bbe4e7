#include "host/analysis/exits/exit_profile.h"

#include "host/analysis/overview.h"

enum {
	BIN_BITS = 9 /* The times in a bin differ by under 0.4%. */
};

static void queue_destroy(void *queue)
{
	if (queue)
		g_queue_free_full(queue, g_free);
}

void exit_profile_init(struct exit_profile *profile)
{
	intern_init(&profile->keys, 3, 0);
	intern_init(&profile->bins, 1, 2);
	profile->waiting = 0;
	profile->buckets = g_array_new(FALSE, FALSE, sizeof(struct exit_bucket));
	profile->latest = g_ptr_array_new_with_free_func(queue_destroy);
	profile->listed = g_array_new(FALSE, FALSE, sizeof(struct exit));
}

void exit_profile_deinit(struct exit_profile *profile)
{
	intern_deinit(&profile->keys);
	intern_deinit(&profile->bins);
	g_array_unref(profile->buckets);
	g_ptr_array_unref(profile->latest);
	g_array_unref(profile->listed);
}

static void bin_waiting_times(struct exit_profile *profile)
{
	uint32_t ids[TIMES_IN_A_BATCH];

	intern_add_batch(&profile->bins, profile->waiting_keys, profile->waiting, ids);
	for (size_t i = 0; i < profile->waiting; i++) {
		uint64_t *bin = intern_value(&profile->bins, ids[i]);
		bin[0] += profile->waiting_counts[i];
		bin[1] = MAX(bin[1], profile->waiting_ns[i]);
	}
	profile->waiting = 0;
}

static void add_time(struct exit_profile *profile, uint32_t bucket, uint64_t ns, uint32_t count)
{
	uint32_t shift = MAX(g_bit_storage(ns), BIN_BITS) - BIN_BITS;

	profile->waiting_keys[profile->waiting] =
		intern_pair(bucket, shift << BIN_BITS | (uint32_t)(ns >> shift));
	profile->waiting_ns[profile->waiting] = ns;
	profile->waiting_counts[profile->waiting] = count;
	if (++profile->waiting == TIMES_IN_A_BATCH)
		bin_waiting_times(profile);
}

static void keep_as_latest(struct exit_profile *profile, const struct exit *exit)
{
	if (exit->at.thread >= profile->latest->len)
		g_ptr_array_set_size(profile->latest, (int)exit->at.thread + 1);
	GQueue **queue = (GQueue **)&profile->latest->pdata[exit->at.thread];
	*queue = *queue ? *queue : g_queue_new();
	GList *link = (*queue)->length == profile->last ? g_queue_pop_head_link(*queue)
							: g_list_prepend(NULL, g_new(struct exit, 1));
	*(struct exit *)link->data = *exit;
	g_queue_push_tail_link(*queue, link);
}

void exit_profile_add(void *context, const struct exit *exit)
{
	struct exit_profile *profile = context;
	bool timed = exit->duration_ns != NO_DURATION;
	uint64_t ns = timed ? exit->duration_ns : 0;
	uint32_t count = MAX(exit->counted, 1);
	uint64_t total_ns = exit->counted ? exit->counted_ns : ns;
	struct attributed at = exit->at;

	profile->all += count;
	profile->with_stack += exit->has_stack;
	if (profile->slow_ns && (ns <= profile->slow_ns || exit->is_halt))
		return;
	at.cpu = profile->by_cpu ? at.cpu : NO_CPU;
	uint64_t key[] = { intern_pair(at.thread, at.location), intern_pair(at.callers, at.cpu),
			   intern_pair(at.task, at.cause) };
	uint32_t id = intern_add_sized(&profile->keys, key, G_N_ELEMENTS(key));
	if (id == profile->buckets->len)
		g_array_append_vals(profile->buckets, &(struct exit_bucket){ at, exit->mark, exit->is_halt },
				    1);
	exit_figures_add(&g_array_index(profile->buckets, struct exit_bucket, id).figures,
			 (struct exit_figures){ count, timed ? count : 0, total_ns, ns, exit->waited_ns });
	if (timed)
		add_time(profile, id, exit->counted ? total_ns / count : ns, count);
	if (profile->last)
		keep_as_latest(profile, exit);
	else if (profile->slow_ns && profile->listed->len < MAX_LISTED_EXITS)
		g_array_append_vals(profile->listed, exit, 1);
	else
		profile->unlisted += profile->slow_ns > 0;
}

static int compare_times(const void *left, const void *right)
{
	const struct exit *a = left, *b = right;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void exit_profile_select(struct exit_profile *profile, const struct pipeline *pipeline,
			 const struct filter *filter)
{
	uint32_t kept = 0;

	bin_waiting_times(profile);
	for (size_t i = 0; i < profile->buckets->len; i++) {
		struct exit_bucket *bucket = &g_array_index(profile->buckets, struct exit_bucket, i);
		bucket->is_shown = filter_accepts(filter, pipeline, &bucket->at);
	}
	for (size_t i = 0; i < profile->latest->len; i++) {
		const GQueue *queue = profile->latest->pdata[i];
		for (const GList *link = queue ? queue->head : NULL; link; link = link->next)
			g_array_append_vals(profile->listed, link->data, 1);
	}
	struct exit *listed = (struct exit *)profile->listed->data;
	for (size_t i = 0; i < profile->listed->len; i++) {
		if (filter_accepts(filter, pipeline, &listed[i].at))
			listed[kept++] = listed[i];
	}
	g_array_sort(g_array_set_size(profile->listed, kept), compare_times);
}

void exit_profile_stacks(const struct exit_profile *profile, struct pipeline *pipeline, struct profile *ret)
{
	for (size_t i = 0; i < profile->buckets->len; i++) {
		const struct exit_bucket *exit = exit_profile_bucket(profile, i);
		struct bucket bucket = {
			exit->at, { exit->figures.count, exit->is_halt ? 0 : exit->figures.total_ns }
		};
		if (!exit->is_shown)
			continue;
		bucket.sample.callers = stacks_push(&pipeline->stacks, exit->at.callers, exit->at.location);
		bucket.sample.location = exit->mark;
		g_array_append_val(ret->buckets, bucket);
		counts_add(&ret->total, bucket.counts);
	}
}

GArray *exit_profile_unresolved(const struct exit_profile *profile, const struct pipeline *pipeline)
{
	struct unresolved_counter counter = unresolved_counter_make();

	for (size_t i = 0; i < profile->buckets->len; i++) {
		const struct exit_bucket *bucket = exit_profile_bucket(profile, i);
		if (bucket->is_shown)
			unresolved_counter_add(
				&counter,
				names_frame(pipeline->names, bucket->at.location)->unresolved_reason,
				bucket->figures.count);
	}
	return unresolved_counter_finish(&counter);
}
