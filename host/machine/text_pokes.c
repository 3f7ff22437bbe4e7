#include "host/machine/text_pokes.h"

enum {
	NO_BYTE = -1 /* The code was not there yet, or has been removed. */
};

struct text_poke {
	uint64_t time_ns;
	int16_t before, after;
};

void text_pokes_deinit(struct text_pokes *text_pokes)
{
	g_clear_pointer(&text_pokes->by_address, g_hash_table_unref);
}

static int16_t byte_at(const struct cursor *bytes, size_t index)
{
	return (int16_t)(index < bytes->size ? bytes->data[index] : NO_BYTE);
}

void text_pokes_add(struct text_pokes *text_pokes, const struct poke_record *poke, uint64_t time_ns)
{
	if (!text_pokes->by_address)
		text_pokes->by_address =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	for (size_t i = 0; i < MAX(poke->old_bytes.size, poke->new_bytes.size); i++) {
		struct text_poke change = { time_ns, byte_at(&poke->old_bytes, i),
					    byte_at(&poke->new_bytes, i) };
		void *key = GSIZE_TO_POINTER(poke->address + i);
		if (!g_hash_table_contains(text_pokes->by_address, key))
			g_hash_table_insert(text_pokes->by_address, key,
					    g_array_new(FALSE, FALSE, sizeof(change)));
		g_array_append_val((GArray *)g_hash_table_lookup(text_pokes->by_address, key), change);
	}
}

bool text_pokes_find(const struct text_pokes *text_pokes, uint64_t address, uint64_t time_ns, uint8_t *ret)
{
	const GArray *changes = text_pokes->by_address ? g_hash_table_lookup(text_pokes->by_address,
									     GSIZE_TO_POINTER(address))
						       : NULL;

	if (!changes)
		return false;
	const struct text_poke *all = (const struct text_poke *)changes->data;
	int byte = all->before;
	for (size_t i = 0; i < changes->len && all[i].time_ns <= time_ns; i++)
		byte = all[i].after;
	if (byte != NO_BYTE)
		*ret = (uint8_t)byte;
	return byte != NO_BYTE;
}
