#include "host/perfdata/reading/read_ahead.h"

enum {
	BATCHES = 4,
	BATCH_RECORDS = 2048,
	BATCH_BYTES = 512 << 10,
	LONGEST_RECORD = 64 << 10,
	PREFETCHED = 8,
};

struct batch {
	size_t count;
	bool is_last;
	struct error *error; /* To be returned after the records. */
	struct record records[BATCH_RECORDS];
	uint8_t bytes[BATCH_BYTES];
};

struct read_ahead {
	struct order *order;
	GThread *thread;
	GAsyncQueue *empty, *full;
	struct batch *batches;
	struct batch *current;
	size_t given;
};

/* The consumer's core has these cache lines from the batch's last use, so take ownership of them early. */
static void prefetch_for_writing(struct batch *batch, size_t used)
{
	char *record = (char *)&batch->records[MIN(batch->count + PREFETCHED, BATCH_RECORDS - 1)];

	__builtin_prefetch(record, 1);
	__builtin_prefetch(record + 64, 1);
	__builtin_prefetch(record + 127, 1);
	__builtin_prefetch(batch->bytes + used + 1024, 1);
	__builtin_prefetch(batch->bytes + used + 1024 + 64, 1);
}

static struct error *fill(struct order *order, struct batch *batch)
{
	for (size_t used = 0; batch->count < BATCH_RECORDS && used <= BATCH_BYTES - LONGEST_RECORD;
	     batch->count++) {
		const struct due_record *due;
		struct cursor copy;
		TRY(order_next(order, UINT64_MAX, &due));
		if (!due) {
			batch->is_last = true;
			break;
		}
		prefetch_for_writing(batch, used);
		const struct cursor *body = &due->item.body;
		cursor_init(&copy, memcpy(batch->bytes + used, body->data, body->size), body->size,
			    body->swap);
		used += (body->size + 7) & ~(size_t)7;
		TRY(due_record_parse(due, &copy, &batch->records[batch->count]));
	}
	return NULL;
}

/* The read-ahead thread. It stops when it pops @ahead itself from the queue of empty batches. */
static void *run(void *pointer)
{
	struct read_ahead *ahead = pointer;
	struct order *order = ahead->order;

	for (bool ended = false; !ended;) {
		struct batch *batch = g_async_queue_pop(ahead->empty);
		if (batch == pointer)
			break;
		batch->count = 0;
		batch->error = fill(order, batch);
		ended = batch->is_last |= batch->error != NULL;
		g_async_queue_push(ahead->full, batch);
	}
	return NULL;
}

struct read_ahead *read_ahead_create(struct order *order)
{
	SCOPED(read_ahead_release) struct read_ahead *ahead = g_new(struct read_ahead, 1);

	*ahead = (struct read_ahead){ order, NULL, g_async_queue_new(), g_async_queue_new(),
				      g_new0(struct batch, BATCHES) };
	ahead->current = &ahead->batches[0];
	for (size_t i = 1; i < BATCHES; i++)
		g_async_queue_push(ahead->empty, &ahead->batches[i]);
	ahead->thread = g_thread_try_new("read ahead", run, ahead, NULL);
	return ahead->thread ? TAKE(ahead) : NULL;
}

void read_ahead_destroy(struct read_ahead *ahead)
{
	g_async_queue_push_front(ahead->empty, ahead);
	if (ahead->thread)
		g_thread_join(ahead->thread);
	for (size_t i = 0; i < BATCHES; i++)
		error_destroy(ahead->batches[i].error);
	g_async_queue_unref(ahead->empty);
	g_async_queue_unref(ahead->full);
	g_free(ahead->batches);
	g_free(ahead);
}

/* The records come from another core's cache. */
static void prefetch(const struct batch *batch, size_t index)
{
	if (index + 2 * (size_t)PREFETCHED >= batch->count)
		return;
	const char *far = (const char *)&batch->records[index + 2 * (size_t)PREFETCHED];
	const uint8_t *bytes = batch->records[index + PREFETCHED].sample.callchain.data;
	__builtin_prefetch(far);
	__builtin_prefetch(far + 64);
	__builtin_prefetch(far + 127);
	if (bytes) {
		__builtin_prefetch(bytes);
		__builtin_prefetch(bytes + 64);
	}
}

struct error *read_ahead_next(struct read_ahead *ahead, const struct record **ret)
{
	while (ahead->given == ahead->current->count) {
		*ret = NULL;
		if (ahead->current->is_last)
			return TAKE(ahead->current->error);
		g_async_queue_push(ahead->empty, ahead->current);
		ahead->current = g_async_queue_pop(ahead->full);
		ahead->given = 0;
	}
	prefetch(ahead->current, ahead->given);
	*ret = &ahead->current->records[ahead->given++];
	return NULL;
}
