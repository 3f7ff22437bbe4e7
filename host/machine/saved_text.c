#include "host/machine/saved_text.h"

#include "host/base/bytes.h"

struct saved_extent {
	uint64_t address;
	size_t offset, size; /* In the bytes. */
};

void saved_text_deinit(struct saved_text *saved)
{
	g_clear_pointer(&saved->bytes, g_byte_array_unref);
	g_clear_pointer(&saved->extents, g_array_unref);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct saved_extent *a = left, *b = right;
	return (a->address > b->address) - (a->address < b->address);
}

void saved_text_load(struct saved_text *saved, const struct kernel_symbols *kernel, struct cursor *cur)
{
	saved_text_deinit(saved);
	*saved = (struct saved_text){ kernel, g_byte_array_new(),
				      g_array_new(FALSE, FALSE, sizeof(struct saved_extent)) };
	for (struct saved_function function; saved_function_next(cur, &function);) {
		struct saved_extent extent = { function.address, saved->bytes->len, function.size };
		if (!extent.size)
			continue;
		bytes_put(saved->bytes, function.bytes, function.size);
		g_array_append_val(saved->extents, extent);
	}
	g_array_sort(saved->extents, compare_addresses);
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

static int compare_with_extent(const void *address, const void *element)
{
	const struct saved_extent *extent = element;
	uint64_t wanted = *(const uint64_t *)address;

	return wanted < extent->address ? -1 : wanted - extent->address >= extent->size;
}

struct cursor saved_text_at(const struct saved_text *saved, const struct kernel_symbols *kernel,
			    const char *module, uint64_t address)
{
	const struct saved_extent *extent =
		saved_text_is_shared(saved->kernel, kernel, module) && saved->extents->len
			? bsearch(&address, saved->extents->data, saved->extents->len, sizeof(*extent),
				  compare_with_extent)
			: NULL;

	if (!extent)
		return cursor_make("", 0, false);
	size_t within = address - extent->address;
	return cursor_make(saved->bytes->data + extent->offset + within, extent->size - within, false);
}
