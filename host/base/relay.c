#include "host/base/relay.h"

#include <glib.h>

/* In either queue, the relay itself stands for the end. */
struct relay {
	GAsyncQueue *empty, *full;
	GPtrArray *blocks;
};

struct relay *relay_create(size_t blocks, size_t capacity)
{
	struct relay relay = { g_async_queue_new(), g_async_queue_new(),
			       g_ptr_array_new_with_free_func(g_free) };

	for (size_t i = 0; i < blocks; i++) {
		g_ptr_array_add(relay.blocks, g_malloc(sizeof(struct block) + capacity));
		g_async_queue_push(relay.empty, relay.blocks->pdata[i]);
	}
	return g_memdup2(&relay, sizeof(relay));
}

void relay_destroy(struct relay *relay)
{
	g_async_queue_unref(relay->empty);
	g_async_queue_unref(relay->full);
	g_ptr_array_unref(relay->blocks);
	g_free(relay);
}

static struct block *exchange(struct relay *relay, GAsyncQueue *to, struct block *block, GAsyncQueue *from)
{
	if (block)
		g_async_queue_push(to, block);
	void *next = g_async_queue_pop(from);
	return next == relay ? NULL : next;
}

struct block *relay_send(struct relay *relay, struct block *full)
{
	struct block *empty = exchange(relay, relay->full, full, relay->empty);

	if (empty)
		empty->size = 0;
	return empty;
}

void relay_finish(struct relay *relay, struct block *full)
{
	if (full)
		g_async_queue_push(relay->full, full);
	g_async_queue_push(relay->full, relay);
}

struct block *relay_receive(struct relay *relay, struct block *used)
{
	return exchange(relay, relay->empty, used, relay->full);
}

void relay_refuse(struct relay *relay)
{
	g_async_queue_push_front(relay->empty, relay);
}
