#include "guest/worker/matcher.h"

enum {
	MAX_SIZE = 128 << 20
};

static void queue_destroy(void *queue)
{
	g_queue_free_full(queue, (GDestroyNotify)observation_destroy);
}

void matcher_deinit(struct matcher *matcher)
{
	g_clear_pointer(&matcher->cpus, g_hash_table_unref);
}

static GQueue *queue_of(struct matcher *matcher, uint32_t cpu)
{
	if (!matcher->cpus)
		matcher->cpus = g_hash_table_new_full(NULL, NULL, NULL, queue_destroy);
	GQueue *queue = g_hash_table_lookup(matcher->cpus, GUINT_TO_POINTER(cpu));
	if (!queue) {
		queue = g_queue_new();
		g_hash_table_insert(matcher->cpus, GUINT_TO_POINTER(cpu), queue);
	}
	return queue;
}

void matcher_add(struct matcher *matcher, struct observation *observation)
{
	if (matcher->size > MAX_SIZE) {
		observation_destroy(observation);
		return;
	}
	matcher->size += sizeof(*observation) + observation->capture.size;
	g_queue_push_tail(queue_of(matcher, observation->capture.cpu), observation);
}

static struct observation *take_oldest(struct matcher *matcher, GQueue *queue, uint64_t until_ns)
{
	const struct observation *oldest = g_queue_peek_head(queue);

	if (!oldest || oldest->capture.time_ns > until_ns)
		return NULL;
	matcher->size -= sizeof(*oldest) + oldest->capture.size;
	return g_queue_pop_head(queue);
}

/*
 * The last capture on the sample's CPU that is no later than the sample. If the sample's own was dropped, the
 * capture before has been taken by its own sample, unless that sample was lost.
 */
struct observation *matcher_take(struct matcher *matcher, uint64_t time_ns, const struct guest_sample *sample)
{
	GQueue *queue = queue_of(matcher, sample->cpu);
	struct observation *found = NULL;

	for (struct observation *next; (next = take_oldest(matcher, queue, time_ns)); found = next) {
		if (found && found->capture.flags & CAPTURE_FOR_COMPARISON &&
		    next->capture.flags & CAPTURE_HAS_SP)
			next->without_sp = found;
		else
			observation_destroy(found);
	}
	const struct capture *capture = found ? &found->capture : NULL;
	if (capture && (sample->follows_loss || capture->tid != sample->tid ||
			(capture->flags & CAPTURE_HAS_IP && capture->ip != sample->ip)))
		g_clear_pointer(&found, observation_destroy);
	return found;
}

void matcher_forget(struct matcher *matcher, uint64_t time_ns)
{
	GHashTableIter cpus;

	if (!matcher->cpus)
		return;
	g_hash_table_iter_init(&cpus, matcher->cpus);
	for (void *queue; g_hash_table_iter_next(&cpus, NULL, &queue);) {
		for (struct observation *stale; (stale = take_oldest(matcher, queue, time_ns));)
			observation_destroy(stale);
	}
}
