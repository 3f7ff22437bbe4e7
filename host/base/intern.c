#include "host/base/intern.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

enum {
	FIRST_SLOTS = 64,
	HUGE_PAGE = 2 << 20,
};

/*
 * A large table gets huge pages, since its random lookups would nearly all miss the TLB, and grows by
 * mremap() without a copy. Only a large table's new memory is zeroed.
 */
static void *grow(void *old, size_t old_size, size_t size)
{
	if (size < HUGE_PAGE)
		return g_realloc(old, size);
	void *memory = old_size < HUGE_PAGE
			       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
			       : mremap(old, old_size, size, MREMAP_MAYMOVE);
	if (memory == MAP_FAILED)
		g_error("out of memory for a table of %zu bytes", size);
	madvise(memory, size, MADV_HUGEPAGE);
	if (old && old_size < HUGE_PAGE) {
		memcpy(memory, old, old_size);
		g_free(old);
	}
	return memory;
}

static void release(void *memory, size_t size)
{
	if (size < HUGE_PAGE)
		g_free(memory);
	else
		munmap(memory, size);
}

static size_t slots_size(const struct intern *table)
{
	return table->slots ? ((size_t)table->slot_mask + 1) * sizeof(*table->slots) : 0;
}

/* There is room for half as many rows as slots. */
static size_t rows_size(const struct intern *table)
{
	return slots_size(table) / sizeof(*table->slots) / 2 * table->row_words * sizeof(*table->rows);
}

static void resize(struct intern *table, size_t slot_count)
{
	const struct intern old = *table;
	size_t size = slot_count * sizeof(*table->slots);

	if (slot_count > UINT32_MAX)
		g_error("more than 2^30 distinct values in one table");
	table->slots = size < HUGE_PAGE ? g_malloc0(size) : grow(NULL, 0, size);
	table->slot_mask = (uint32_t)slot_count - 1;
	table->rows = grow(old.rows, rows_size(&old), rows_size(table));
	for (size_t i = 0; old.slots && i <= old.slot_mask; i++) {
		if (!old.slots[i].id_plus_one)
			continue;
		uint32_t at = old.slots[i].hash & table->slot_mask;
		while (table->slots[at].id_plus_one)
			at = (at + 1) & table->slot_mask;
		table->slots[at] = old.slots[i];
	}
	release(old.slots, slots_size(&old));
}

void intern_init(struct intern *table, uint32_t key_words, uint32_t value_words)
{
	*table = (struct intern){ .key_words = key_words, .row_words = key_words + value_words };
	resize(table, FIRST_SLOTS);
}

void intern_deinit(struct intern *table)
{
	release(table->slots, slots_size(table));
	release(table->rows, rows_size(table));
}

G_GNUC_NO_INLINE uint32_t intern_insert(struct intern *table, const uint64_t *key, uint32_t key_words,
					struct intern_slot *slot, uint32_t hash)
{
	uint32_t id = table->count++, row_words = table->row_words;
	uint64_t *row = intern_row(table, id);

	*slot = (struct intern_slot){ hash, id + 1 };
	for (uint32_t i = 0; i < row_words; i++)
		row[i] = i < key_words ? key[i] : 0;
	if (table->count > table->slot_mask / 2)
		resize(table, ((size_t)table->slot_mask + 1) * 2);
	return id;
}

/* The compiler unrolls the loops over the common lengths. */
uint32_t intern_add(struct intern *table, const uint64_t *key)
{
	switch (table->key_words) {
	case 1:
		return intern_add_sized(table, key, 1);
	case 2:
		return intern_add_sized(table, key, 2);
	case 3:
		return intern_add_sized(table, key, 3);
	default:
		return intern_add_sized(table, key, table->key_words);
	}
}

static inline __attribute__((always_inline)) void
add_batch(struct intern *table, const uint64_t *keys, uint32_t key_words, size_t count, uint32_t *ret_ids)
{
	const struct intern before = *table;
	uint32_t *hashes = ret_ids;

	for (size_t i = 0; i < count; i++) {
		hashes[i] = intern_hash(keys + i * key_words, key_words);
		__builtin_prefetch(&before.slots[hashes[i] & before.slot_mask]);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t id_plus_one = before.slots[hashes[i] & before.slot_mask].id_plus_one;
		const uint64_t *end = intern_row(&before, MAX(id_plus_one, 1));
		__builtin_prefetch(end - before.row_words);
		__builtin_prefetch(end - 1);
	}
	for (size_t i = 0; i < count; i++)
		ret_ids[i] = intern_add_hashed(table, keys + i * key_words, key_words, hashes[i]);
}

void intern_add_batch(struct intern *table, const uint64_t *keys, size_t count, uint32_t *ret_ids)
{
	if (table->key_words == 1)
		add_batch(table, keys, 1, count, ret_ids);
	else if (table->key_words == 2)
		add_batch(table, keys, 2, count, ret_ids);
	else if (table->key_words == 3)
		add_batch(table, keys, 3, count, ret_ids);
	else if (table->key_words == 4)
		add_batch(table, keys, 4, count, ret_ids);
	else
		add_batch(table, keys, table->key_words, count, ret_ids);
}

void intern_add_paths(struct intern *table, const uint32_t *items, struct intern_path *paths, size_t count)
{
	uint64_t keys[MOST_INTERN_PATHS];
	uint32_t ids[MOST_INTERN_PATHS];

	while (count) {
		size_t left = 0;
		for (size_t i = 0; i < count; i++) {
			paths[left] = paths[i];
			left += paths[i].count > 0;
		}
		count = left;
		for (size_t i = 0; i < count; i++)
			keys[i] = intern_pair(*paths[i].node, items[paths[i].first + --paths[i].count]);
		add_batch(table, keys, 1, count, ids);
		for (size_t i = 0; i < count; i++)
			*paths[i].node = ids[i];
	}
}
