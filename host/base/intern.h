/*
 * Gives each distinct tuple of 64-bit words a dense id, counted from 0. Each tuple may have value words
 * behind it, which start as zeros. It is on the per-sample path, where GHashTable would cost an allocation
 * per key.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For a table that one thread fills, and the member behind it that another reads: they share no cache line.
 */
#define INTERN_ALIGNMENT 128

struct intern_slot {
	uint32_t hash;
	uint32_t id_plus_one; /* 0 in a free slot. */
};

struct intern {
	uint32_t key_words, row_words;
	uint32_t count, slot_mask;
	struct intern_slot *slots;
	uint64_t *rows;
};

void intern_init(struct intern *table, uint32_t key_words, uint32_t value_words);
void intern_deinit(struct intern *table);

/* The id of @key. It is new if it equals the count before the call. */
uint32_t intern_add(struct intern *table, const uint64_t *key);

/* intern_add() for several consecutive keys. Their cache misses overlap, and those are most of the cost. */
void intern_add_batch(struct intern *table, const uint64_t *keys, size_t count, uint32_t *ret_ids);

/* A path in a table of one-word keys, each the pair of a parent's id and an item. */
struct intern_path {
	uint32_t *node; /* Where it starts, and afterwards where it ends. */
	uint32_t first, count; /* Its items, of which the last comes first. */
};

enum {
	MOST_INTERN_PATHS = 64
};

/* Adds a level of all paths at a time, since within one path each lookup waits for the one before. */
void intern_add_paths(struct intern *table, const uint32_t *items, struct intern_path *paths, size_t count);

/* The key's words and then the value's. Valid until the next add. */
static inline uint64_t *intern_row(const struct intern *table, uint32_t id)
{
	return table->rows + (size_t)id * table->row_words;
}

static inline uint64_t *intern_value(const struct intern *table, uint32_t id)
{
	return intern_row(table, id) + table->key_words;
}

/* No word's product waits for another's. */
static inline uint32_t intern_hash(const uint64_t *words, uint32_t count)
{
	uint64_t sum = 0, factor = 0x9e3779b97f4a7c15ULL;

#pragma GCC unroll 4
	for (uint32_t i = 0; i < count; i++, factor *= 0xd1342543de82ef95ULL)
		sum += words[i] * factor;
	return (uint32_t)((sum ^ sum >> 32) * 0xd6e8feb86659fd93ULL >> 32);
}

/* For intern_add_hashed(): puts a new key into its free @slot. */
uint32_t intern_insert(struct intern *table, const uint64_t *key, uint32_t key_words,
		       struct intern_slot *slot, uint32_t hash);

static inline __attribute__((always_inline)) uint32_t
intern_add_hashed(struct intern *table, const uint64_t *key, uint32_t key_words, uint32_t hash)
{
	for (uint32_t at = hash;; at++) {
		struct intern_slot *slot = &table->slots[at & table->slot_mask];
		uint64_t difference = 0;
		if (!slot->id_plus_one)
			return intern_insert(table, key, key_words, slot, hash);
		if (slot->hash != hash)
			continue;
#pragma GCC unroll 4
		for (uint32_t i = 0; i < key_words; i++)
			difference |= intern_row(table, slot->id_plus_one - 1)[i] ^ key[i];
		if (!difference)
			return slot->id_plus_one - 1;
	}
}

/* intern_add() for the per-record path, where the table's @key_words is a constant. */
static inline __attribute__((always_inline)) uint32_t
intern_add_sized(struct intern *table, const uint64_t *key, uint32_t key_words)
{
	return intern_add_hashed(table, key, key_words, intern_hash(key, key_words));
}

static inline uint64_t intern_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* A word that was made of a pointer. */
static inline void *intern_pointer(uint64_t word)
{
	return (void *)(uintptr_t)word; /* NOLINT(performance-no-int-to-ptr) */
}
