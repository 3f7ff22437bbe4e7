#include "host/perfdata/reading/read_ahead.h"

#include "host/base/helper_thread.h"
#include "host/base/relay.h"

enum {
	BLOCKS = 8,
	BLOCK_RECORDS = 2048,
	BLOCK_BYTES = 256 << 10,
	CACHE_LINE = 64,
	PREFETCHED_RECORDS = 48,
	PREFETCHED_BYTES = 1024,
};

/* What a block holds. Its size is that of the part of @bytes that is in use. */
struct copies {
	size_t count;
	struct due_record records[BLOCK_RECORDS];
	uint8_t bytes[BLOCK_BYTES + UINT16_MAX];
};

struct read_ahead {
	struct order *order;
	struct relay *relay;
	GThread *thread; /* Or NULL. It returns the error that stopped it. */
	struct block *block;
	size_t given; /* Of that block's records. */
};

static struct copies *copies_in(struct block *block)
{
	return (struct copies *)block->bytes;
}

/* Returns the block to go on with, or NULL if no more are wanted. */
static struct block *copy(const struct due_record *due, struct block *block, struct relay *relay)
{
	struct copies *copies = copies_in(block);
	size_t size = record_split(due->bytes, due->file->swap, &(struct cursor){ 0 }).size,
	       index = block->size ? copies->count : 0;

	/* The other core has these lines from the block's last use. */
	__builtin_prefetch(copies->records + MIN(index + PREFETCHED_RECORDS, BLOCK_RECORDS), 1);
	for (size_t at = 0; at < MIN(size, PREFETCHED_BYTES); at += CACHE_LINE)
		__builtin_prefetch(copies->bytes + block->size + PREFETCHED_BYTES + at, 1);
	copies->records[index] = (struct due_record){ memcpy(copies->bytes + block->size, due->bytes, size),
						      due->event, due->file, due->offset };
	copies->count = index + 1;
	block->size += size;
	return copies->count < BLOCK_RECORDS && block->size < BLOCK_BYTES ? block : relay_send(relay, block);
}

static void *run(void *pointer)
{
	struct order *order = ((const struct read_ahead *)pointer)->order;
	struct relay *relay = ((const struct read_ahead *)pointer)->relay;
	struct block *block = relay_send(relay, NULL);
	struct error *err = NULL;
	struct due_records due;

	while (block && !(err = order_next(order, UINT64_MAX, &due)) && due.count) {
		for (size_t i = 0; i < due.count && block; i++)
			block = copy(&due.at[i], block, relay);
	}
	relay_finish(relay, block);
	return err;
}

struct read_ahead *read_ahead_create(struct order *order)
{
	SCOPED(read_ahead_release) struct read_ahead *ahead = g_new(struct read_ahead, 1);

	*ahead = (struct read_ahead){ order, relay_create(BLOCKS, sizeof(struct copies)) };
	ahead->thread = helper_thread_start("read ahead", run, ahead);
	return ahead->thread ? TAKE(ahead) : NULL;
}

void read_ahead_destroy(struct read_ahead *ahead)
{
	relay_refuse(ahead->relay);
	if (ahead->thread)
		error_destroy(g_thread_join(ahead->thread));
	relay_destroy(ahead->relay);
	g_free(ahead);
}

/* The copies come from another core's cache, so as many as are taken now are asked for, further on. */
static void prefetch(const struct copies *copies, size_t first, size_t count)
{
	const struct due_record *from = copies->records + MIN(first + PREFETCHED_RECORDS, copies->count - 1),
				*to = copies->records +
				      MIN(first + PREFETCHED_RECORDS + count, copies->count - 1);

	for (const uint8_t *at = from->bytes; at < to->bytes; at += CACHE_LINE)
		__builtin_prefetch(at);
	for (size_t i = 0; i < count; i += CACHE_LINE / sizeof(*to))
		__builtin_prefetch(copies->records +
				   MIN(first + 2UL * PREFETCHED_RECORDS + i, BLOCK_RECORDS));
}

struct error *read_ahead_next(struct read_ahead *ahead, struct due_records *ret)
{
	ret->count = 0;
	while (!ahead->block || !ahead->block->size || ahead->given == copies_in(ahead->block)->count) {
		if (!ahead->thread)
			return NULL;
		ahead->block = relay_receive(ahead->relay, ahead->block);
		ahead->given = 0;
		if (!ahead->block)
			return g_thread_join(TAKE(ahead->thread));
	}
	const struct copies *copies = copies_in(ahead->block);
	ret->count = MIN(copies->count - ahead->given, MOST_RECORDS_AT_ONCE);
	memcpy(ret->at, copies->records + ahead->given, ret->count * sizeof(*ret->at));
	prefetch(copies, ahead->given, ret->count);
	ahead->given += ret->count;
	return NULL;
}
