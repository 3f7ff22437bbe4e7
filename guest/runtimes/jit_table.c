#include "guest/runtimes/jit_table.h"

enum {
	BUCKET_BITS = 13,
	BUCKET_COST = 100,
	LARGEST_FUNCTION = 64 << 20,
	LONGEST_NAME = 1000,
};

struct look {
	uint64_t from_ns, until_ns;
	size_t first_valid; /* Once it is over, the entries before this one hold no longer. */
};

struct jit_table {
	GArray *entries, *looks;
	GHashTable
		*buckets; /* The indexes of the entries that reach into each range of addresses, ascending. */
	GStringChunk *names;
	size_t size;
};

struct jit_table *jit_table_create(void)
{
	struct jit_table table = { g_array_new(FALSE, FALSE, sizeof(struct jit_entry)),
				   g_array_new(FALSE, FALSE, sizeof(struct look)),
				   g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
				   g_string_chunk_new(4096) };

	return g_memdup2(&table, sizeof(table));
}

void jit_table_destroy(struct jit_table *table)
{
	g_array_unref(table->entries);
	g_array_unref(table->looks);
	g_hash_table_unref(table->buckets);
	g_string_chunk_free(table->names);
	g_free(table);
}

static struct look *look_at(const struct jit_table *table, size_t index)
{
	return &g_array_index(table->looks, struct look, index);
}

void jit_table_begin(struct jit_table *table, uint64_t from_ns, uint64_t until_ns)
{
	struct look look = { from_ns, until_ns,
			     table->looks->len ? look_at(table, table->looks->len - 1)->first_valid : 0 };

	g_array_append_val(table->looks, look);
	table->size += sizeof(look);
}

void jit_table_restart(struct jit_table *table)
{
	look_at(table, table->looks->len - 1)->first_valid = table->entries->len;
}

void jit_table_add(struct jit_table *table, const struct jit_function *function, uint64_t code_off)
{
	size_t length = strnlen(function->name, LONGEST_NAME);

	if (function->end - function->start - 1 >= LARGEST_FUNCTION)
		return;
	for (uint64_t key = function->start >> BUCKET_BITS; key <= (function->end - 1) >> BUCKET_BITS;
	     key++) {
		GArray *bucket = g_hash_table_lookup(table->buckets, GSIZE_TO_POINTER(key));
		table->size += bucket ? sizeof(guint) : BUCKET_COST;
		if (!bucket) {
			bucket = g_array_new(FALSE, FALSE, sizeof(guint));
			g_hash_table_insert(table->buckets, GSIZE_TO_POINTER(key), bucket);
		}
		g_array_append_val(bucket, table->entries->len);
	}
	struct jit_entry entry = { function->start, function->end,
				   g_string_chunk_insert_len(table->names, function->name, (gssize)length),
				   code_off, table->looks->len - 1 };
	g_array_append_val(table->entries, entry);
	table->size += sizeof(entry) + length;
}

/* The last look that had begun by @time_ns, or NULL. */
static const struct look *look_during(const struct jit_table *table, uint64_t time_ns)
{
	size_t low = 0;

	for (size_t high = table->looks->len; low < high;) {
		size_t middle = (low + high) / 2;
		if (look_at(table, middle)->from_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? look_at(table, low - 1) : NULL;
}

/*
 * A later entry replaces an earlier one. One that may have been written before or after @time_ns must agree
 * with what it replaces.
 */
struct jit_entry *jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time_ns)
{
	const GArray *bucket = g_hash_table_lookup(table->buckets, GSIZE_TO_POINTER(address >> BUCKET_BITS));
	const struct look *during = look_during(table, time_ns);
	struct jit_entry *found = NULL;

	for (size_t i = bucket && during ? bucket->len : 0; i--;) {
		guint index = g_array_index(bucket, guint, i);
		struct jit_entry *entry = &g_array_index(table->entries, struct jit_entry, index);
		const struct look *look = look_at(table, entry->look);
		if (look > during || address < entry->start || address >= entry->end)
			continue;
		if (index < during->first_valid)
			return during->until_ns <= time_ns ? found : NULL;
		if (found && !g_str_equal(found->name, entry->name))
			return NULL;
		found = found ? found : entry;
		if (look->until_ns <= time_ns)
			break;
	}
	return found;
}

size_t jit_table_size(const struct jit_table *table)
{
	return table->size;
}
