#include "host/analysis/sample_queue.h"

#include "host/base/helper_thread.h"
#include "host/base/relay.h"

enum {
	BLOCKS = 8,
	BLOCK_SIZE = 256 << 10,
	MOST_FRAMES = BATCH_FRAMES + STACK_FRAME_ROOM,
	LONGEST_BATCH = sizeof(struct keyed_batch) + MOST_FRAMES * sizeof(struct location_key),
};

struct sample_queue {
	struct stacks *stacks;
	struct known_chains *known;
	sample_sink *sink;
	void *context;
	struct keyed_batch *batch;
	GThread *thread; /* Or NULL. It returns the sink's first error. */
	struct relay *relay; /* Or NULL. */
	struct block *open;
	_Alignas(INTERN_ALIGNMENT) uint32_t ids[MOST_FRAMES];
};

static size_t batch_size(const struct keyed_batch *keyed)
{
	return sizeof(*keyed) + keyed->frame_count * sizeof(*keyed->frames);
}

static void add_callers(struct sample_queue *queue, struct keyed_batch *keyed)
{
	struct attributed *samples = keyed->batch.samples;
	struct intern_path paths[BATCH_SAMPLES];
	size_t count = keyed->batch.count;

	for (uint32_t i = 0, first = 0; i < count; first += keyed->callers[i++].keys)
		paths[i] = (struct intern_path){ &samples[i].callers, first, keyed->callers[i].keys };
	locations_add(queue->stacks->locations, keyed->frames, keyed->frame_count, queue->ids);
	intern_add_paths(&queue->stacks->nodes, queue->ids, paths, count);
	for (size_t i = 0; i < count; i++)
		samples[i].callers =
			known_chains_resolve(queue->known, keyed->callers[i], samples[i].callers);
}

static struct error *deliver(struct sample_queue *queue, struct keyed_batch *keyed)
{
	struct sample_batch *batch = &keyed->batch;

	if (queue->known)
		add_callers(queue, keyed);
	locations_add_samples(queue->stacks->locations, keyed->keys, batch->count, queue->ids);
	for (size_t i = 0; i < batch->count; i++)
		batch->samples[i].location = queue->ids[i];
	return queue->sink(queue->context, batch);
}

static void *run(void *pointer)
{
	struct sample_queue *queue = pointer;
	struct error *err = NULL;

	for (struct block *block = NULL; (block = relay_receive(queue->relay, block));) {
		for (size_t at = 0; at < block->size && !err;) {
			struct keyed_batch *keyed = (struct keyed_batch *)(block->bytes + at);
			at += batch_size(keyed);
			err = deliver(queue, keyed);
		}
	}
	return err;
}

struct sample_queue *sample_queue_create(struct stacks *stacks, struct known_chains *known, sample_sink *sink,
					 void *context, bool in_background)
{
	struct sample_queue *queue = g_aligned_alloc(1, sizeof(*queue), _Alignof(struct sample_queue));

	*queue = (struct sample_queue){ stacks, known, sink, context, g_malloc0(LONGEST_BATCH) };
	if (!in_background)
		return queue;
	queue->relay = relay_create(BLOCKS, BLOCK_SIZE + LONGEST_BATCH);
	queue->open = relay_send(queue->relay, NULL);
	queue->thread = helper_thread_start("sum samples", run, queue);
	return queue;
}

void sample_queue_destroy(struct sample_queue *queue)
{
	error_destroy(sample_queue_finish(queue));
	g_clear_pointer(&queue->relay, relay_destroy);
	g_free(queue->batch);
	g_aligned_free(queue);
}

struct keyed_batch *sample_queue_batch(const struct sample_queue *queue)
{
	return queue->batch;
}

/* Filling a block in place is slower: each single store would wait for the other core's cache. */
static void send_batch(struct sample_queue *queue)
{
	memcpy(queue->open->bytes + queue->open->size, queue->batch, batch_size(queue->batch));
	queue->open->size += batch_size(queue->batch);
	if (queue->open->size >= BLOCK_SIZE)
		queue->open = relay_send(queue->relay, queue->open);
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
	relay_finish(queue->relay, queue->open);
	return g_thread_join(TAKE(queue->thread));
}
