#include "host/machine/saved_text.h"

#include "host/base/bytes.h"

struct piece {
	uint64_t address;
	size_t offset, size; /* In the bytes. */
};

void saved_text_deinit(struct saved_text *kept)
{
	g_clear_pointer(&kept->bytes, g_byte_array_unref);
	g_clear_pointer(&kept->pieces, g_array_unref);
}

struct note *saved_text_note(int32_t pid)
{
	return note_create(NOTE_CODE, pid, INT64_MAX);
}

void saved_text_note_add(struct note *note, uint64_t address, const uint8_t *bytes, size_t size)
{
	bytes_put_u64(note->payload, address);
	bytes_put_u32(note->payload, (uint32_t)size);
	bytes_put(note->payload, bytes, size);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;
	return (a->address > b->address) - (a->address < b->address);
}

void saved_text_load(struct saved_text *kept, const struct kernel_symbols *kernel, struct cursor *cur)
{
	saved_text_deinit(kept);
	*kept = (struct saved_text){ kernel, g_byte_array_new(),
				     g_array_new(FALSE, FALSE, sizeof(struct piece)) };
	while (cursor_left(cur) && !cur->overrun) {
		struct piece piece = { cursor_u64(cur), kept->bytes->len };
		piece.size = cursor_u32(cur);
		const uint8_t *bytes = cursor_take(cur, piece.size);
		if (cur->overrun || !piece.size)
			continue;
		bytes_put(kept->bytes, bytes, piece.size);
		g_array_append_val(kept->pieces, piece);
	}
	g_array_sort(kept->pieces, compare_addresses);
}

/* A recording stores equal tables of symbols once. */
static bool is_same_region(const struct code_region *a, const struct code_region *b)
{
	return a && b && a->start == b->start && a->size == b->size && a->symbols == b->symbols &&
	       !build_id_contradicts(&a->build_id, &b->build_id);
}

bool saved_text_is_shared(const struct kernel_symbols *a, const struct kernel_symbols *b, const char *module)
{
	return a && b && is_same_region(&a->text, &b->text) &&
	       (!module ||
		is_same_region(kernel_symbols_find_module(a, module), kernel_symbols_find_module(b, module)));
}

static int compare_with_piece(const void *address, const void *element)
{
	const struct piece *piece = element;
	uint64_t wanted = *(const uint64_t *)address;

	return wanted < piece->address ? -1 : wanted - piece->address >= piece->size;
}

struct cursor saved_text_at(const struct saved_text *kept, const struct kernel_symbols *kernel,
			    const char *module, uint64_t address)
{
	const struct piece *piece = saved_text_is_shared(kept->kernel, kernel, module) && kept->pieces->len
					    ? bsearch(&address, kept->pieces->data, kept->pieces->len,
						      sizeof(*piece), compare_with_piece)
					    : NULL;

	if (!piece)
		return cursor_make("", 0, false);
	size_t within = address - piece->address;
	return cursor_make(kept->bytes->data + piece->offset + within, piece->size - within, false);
}
