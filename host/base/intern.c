#include "host/base/intern.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
	FIRST_SLOTS = 64
};

/* There is room for half as many rows as slots. */
static void resize(struct intern *table, size_t slot_count)
{
	if (slot_count > UINT32_MAX)
		g_error("more than 2^30 distinct values in one table");
	struct intern_slot *slots = g_new0(struct intern_slot, slot_count);
	uint32_t mask = (uint32_t)slot_count - 1;

	for (size_t i = 0; table->slots && i <= table->slot_mask; i++) {
		if (!table->slots[i].id_plus_one)
			continue;
		uint32_t at = table->slots[i].hash & mask;
		while (slots[at].id_plus_one)
			at = (at + 1) & mask;
		slots[at] = table->slots[i];
	}
	g_free(table->slots);
	table->slots = slots;
	table->slot_mask = mask;
	table->rows = g_renew(uint64_t, table->rows, slot_count / 2 * table->row_words);
}

void intern_init(struct intern *table, uint32_t key_words, uint32_t value_words)
{
	*table = (struct intern){ .key_words = key_words, .row_words = key_words + value_words };
	resize(table, FIRST_SLOTS);
}

void intern_deinit(struct intern *table)
{
	g_free(table->slots);
	g_free(table->rows);
}

static uint32_t hash_words(const uint64_t *words, uint32_t count)
{
	uint64_t hash = 0;
	for (uint32_t i = 0; i < count; i++) {
		hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	return (uint32_t)(hash * 0xd6e8feb86659fd93ULL >> 32);
}

static bool words_equal(const uint64_t *a, const uint64_t *b, uint32_t count)
{
	uint64_t difference = 0;
	for (uint32_t i = 0; i < count; i++)
		difference |= a[i] ^ b[i];
	return !difference;
}

uint32_t intern_add(struct intern *table, const uint64_t *key)
{
	uint32_t hash = hash_words(key, table->key_words), at = hash & table->slot_mask;

	for (; table->slots[at].id_plus_one; at = (at + 1) & table->slot_mask) {
		uint32_t id = table->slots[at].id_plus_one - 1;
		if (table->slots[at].hash == hash &&
		    words_equal(intern_row(table, id), key, table->key_words))
			return id;
	}
	uint32_t id = table->count++;
	table->slots[at] = (struct intern_slot){ hash, id + 1 };
	memcpy(intern_row(table, id), key, table->key_words * sizeof(*key));
	memset(intern_value(table, id), 0, (table->row_words - table->key_words) * sizeof(*key));
	if (table->count > table->slot_mask / 2)
		resize(table, ((size_t)table->slot_mask + 1) * 2);
	return id;
}
