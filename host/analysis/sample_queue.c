#include "host/analysis/sample_queue.h"

enum {
	BLOCKS = 8,
	BLOCK_SIZE = 256 << 10,
	MOST_FRAMES = BATCH_FRAMES + STACK_FRAME_ROOM,
	LONGEST_BATCH = sizeof(struct keyed_batch) + MOST_FRAMES * sizeof(struct location_key),
};

/*
 * Copies of batches, which pass to the other thread together. Filling them in place is slower: each single
 * store would wait for the other core's cache.
 */
struct block {
	size_t size;
	uint8_t bytes[BLOCK_SIZE + LONGEST_BATCH];
};

struct sample_queue {
	struct stacks *stacks;
	sample_sink *sink;
	void *context;
	struct keyed_batch *batch;
	GThread *thread; /* Or NULL. It stops when it pops the queue itself from @full. */
	struct block *blocks, *open;
	GAsyncQueue *empty, *full;
	uint32_t ids[MOST_FRAMES];
};

static size_t batch_size(const struct keyed_batch *keyed)
{
	return sizeof(*keyed) + keyed->frame_count * sizeof(*keyed->frames);
}

static struct error *deliver(struct sample_queue *queue, struct keyed_batch *keyed)
{
	struct sample_batch *batch = &keyed->batch;
	struct intern_path paths[BATCH_SAMPLES];

	if (keyed->frame_count) {
		for (uint32_t i = 0, first = 0; i < batch->count; first += keyed->depths[i++])
			paths[i] =
				(struct intern_path){ &batch->samples[i].callers, first, keyed->depths[i] };
		locations_add(queue->stacks->locations, keyed->frames, keyed->frame_count, queue->ids);
		intern_add_paths(&queue->stacks->nodes, queue->ids, paths, batch->count);
	}
	locations_add_samples(queue->stacks->locations, keyed->keys, batch->count, queue->ids);
	for (size_t i = 0; i < batch->count; i++)
		batch->samples[i].location = queue->ids[i];
	return queue->sink(queue->context, batch);
}

/* Returns the sink's first error. */
static void *run(void *pointer)
{
	struct sample_queue *queue = pointer;
	struct error *err = NULL;

	for (struct block *block; (block = g_async_queue_pop(queue->full)) != pointer;) {
		for (size_t at = 0; at < block->size && !err;) {
			struct keyed_batch *keyed = (struct keyed_batch *)(block->bytes + at);
			at += batch_size(keyed);
			err = deliver(queue, keyed);
		}
		block->size = 0;
		g_async_queue_push(queue->empty, block);
	}
	return err;
}

struct sample_queue *sample_queue_create(struct stacks *stacks, sample_sink *sink, void *context,
					 bool in_background)
{
	struct sample_queue *queue = g_new(struct sample_queue, 1);

	*queue = (struct sample_queue){ stacks,
					sink,
					context,
					g_malloc0(LONGEST_BATCH),
					.empty = g_async_queue_new(),
					.full = g_async_queue_new() };
	if (!in_background)
		return queue;
	queue->open = queue->blocks = g_new0(struct block, BLOCKS);
	for (size_t i = 1; i < BLOCKS; i++)
		g_async_queue_push(queue->empty, &queue->blocks[i]);
	queue->thread = g_thread_try_new("sum samples", run, queue, NULL);
	return queue;
}

void sample_queue_destroy(struct sample_queue *queue)
{
	error_destroy(sample_queue_finish(queue));
	g_async_queue_unref(queue->empty);
	g_async_queue_unref(queue->full);
	g_free(queue->blocks);
	g_free(queue->batch);
	g_free(queue);
}

struct keyed_batch *sample_queue_batch(const struct sample_queue *queue)
{
	return queue->batch;
}

static void send_batch(struct sample_queue *queue)
{
	memcpy(queue->open->bytes + queue->open->size, queue->batch, batch_size(queue->batch));
	queue->open->size += batch_size(queue->batch);
	if (queue->open->size < BLOCK_SIZE)
		return;
	g_async_queue_push(queue->full, queue->open);
	queue->open = g_async_queue_pop(queue->empty);
}

struct error *sample_queue_pass(struct sample_queue *queue)
{
	struct keyed_batch *keyed = queue->batch;

	if (queue->thread)
		send_batch(queue);
	else
		TRY(deliver(queue, keyed));
	keyed->batch.count = keyed->frame_count = 0;
	keyed->batch.last = NULL;
	return NULL;
}

struct error *sample_queue_finish(struct sample_queue *queue)
{
	if (!queue->thread)
		return NULL;
	g_async_queue_push(queue->full, queue->open);
	g_async_queue_push(queue->full, queue);
	return g_thread_join(TAKE(queue->thread));
}
