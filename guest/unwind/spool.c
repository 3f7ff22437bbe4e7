#include "guest/unwind/spool.h"

#include "host/arch/address.h"
#include "host/base/io.h"

enum {
	MAX_SPOOL_SIZE = (1 << 30) - (1 << 20)
};

/* Its runtime's frames follow it, and then the bytes of its segments. */
struct spooled_stack {
	uint64_t number, size;
	struct user_sample
		sample; /* Of its pointers only the space holds, which is among those that are kept. */
};

struct spool {
	int fd;
	uint64_t size;
	GHashTable *kept_spaces; /* A share of each. */
	GByteArray *bytes;
};

struct spool *spool_create(int fd)
{
	struct spool spool = { fd, 0,
			       g_hash_table_new_full(NULL, NULL, (GDestroyNotify)address_space_destroy, NULL),
			       g_byte_array_new() };

	return g_memdup2(&spool, sizeof(spool));
}

void spool_destroy(struct spool *spool)
{
	g_hash_table_unref(spool->kept_spaces);
	g_byte_array_unref(spool->bytes);
	g_free(spool);
}

bool spool_add(struct spool *spool, uint64_t number, const struct user_sample *sample, GArray *offsets)
{
	struct spooled_stack stack = { number, 0, *sample };
	struct stack_memory *memory = &stack.sample.memory;
	GByteArray *bytes = g_byte_array_set_size(spool->bytes, 0);

	bytes_put(bytes, sample->frames, sample->frame_count * sizeof(*sample->frames));
	memory->count = 0;
	for (size_t i = 0; i < sample->memory.count; i++) {
		const struct stack_segment *segment = &sample->memory.segments[i];
		if (address_is_high(segment->address))
			continue;
		memory->segments[memory->count++] = *segment;
		bytes_put(bytes, segment->bytes, segment->size);
	}
	stack.size = bytes->len;
	if (spool->size > MAX_SPOOL_SIZE || lseek(spool->fd, (off_t)spool->size, SEEK_SET) < 0 ||
	    error_discard(io_spool_write(spool->fd, &stack, sizeof(stack))) ||
	    error_discard(io_write_all(spool->fd, bytes->data, bytes->len)))
		return false;
	if (!g_hash_table_contains(spool->kept_spaces, sample->space))
		g_hash_table_add(spool->kept_spaces, address_space_share(sample->space));
	g_array_append_val(offsets, spool->size);
	spool->size += sizeof(stack) + stack.size;
	return true;
}

struct error *spool_read(struct spool *spool, uint64_t offset, uint64_t *ret_number, struct user_sample *ret)
{
	struct spooled_stack stack;

	TRY(io_read_at(spool->fd, &stack, sizeof(stack), offset));
	uint8_t *bytes = g_byte_array_set_size(spool->bytes, (guint)stack.size + 1)->data;
	size_t used = stack.sample.frame_count * sizeof(*ret->frames);
	*ret_number = stack.number;
	*ret = stack.sample;
	ret->frames = (const struct runtime_frame *)bytes;
	for (size_t i = 0; i < ret->memory.count; used += ret->memory.segments[i++].size)
		ret->memory.segments[i].bytes = bytes + used;
	return io_read_at(spool->fd, bytes, stack.size, offset + sizeof(stack));
}

void spool_clear(struct spool *spool)
{
	if (ftruncate(spool->fd, 0))
		return;
	spool->size = 0;
	g_hash_table_remove_all(spool->kept_spaces);
}
