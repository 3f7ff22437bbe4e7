#include "host/perfdata/notes/table_numbers.h"

#include "host/perfdata/notes/kernel_notes.h"

struct table_numbers {
	GMutex lock;
	GHashTable *by_digest;
	uint32_t last;
	bool with_variables;
};

struct table_numbers *table_numbers_create(bool with_variables)
{
	struct table_numbers *numbers = g_new0(struct table_numbers, 1);

	g_mutex_init(&numbers->lock);
	numbers->with_variables = with_variables;
	numbers->by_digest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return numbers;
}

struct table_numbers *table_numbers_create_after(struct table_numbers *earlier)
{
	struct table_numbers *numbers = table_numbers_create(earlier->with_variables);
	LOCK_SCOPE(&earlier->lock);

	numbers->last = earlier->last;
	return numbers;
}

void table_numbers_destroy(struct table_numbers *numbers)
{
	g_hash_table_unref(numbers->by_digest);
	g_mutex_clear(&numbers->lock);
	g_free(numbers);
}

bool table_numbers_want_variables(const struct table_numbers *numbers)
{
	return numbers->with_variables;
}

uint32_t table_numbers_add(struct table_numbers *numbers, GBytes *frame, GPtrArray *notes)
{
	g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, frame);
	LOCK_SCOPE(&numbers->lock);
	uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(numbers->by_digest, digest));

	if (known)
		return known;
	struct symbols_note symbols = { .number = ++numbers->last };
	symbols.frame = g_bytes_get_data(frame, &symbols.size);
	g_ptr_array_add(notes, symbols_note_encode(&symbols));
	g_hash_table_insert(numbers->by_digest, TAKE(digest), GUINT_TO_POINTER(symbols.number));
	return symbols.number;
}
