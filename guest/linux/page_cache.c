#include "guest/linux/page_cache.h"

/* The cache is an XArray: a radix tree whose entries tell their kind by their two lowest bits. */
enum {
	/* A node or, if small, a sibling entry: the index of the slot that holds a large folio. */
	XA_INTERNAL = 2,
	XA_CHUNK_SHIFT = 6,
	XA_CHUNK_SIZE = 1 << XA_CHUNK_SHIFT,
	MAX_LEVELS = 8,
	MOST_PAGES_IN_FOLIO = 1 << 18,
};

/* The struct page that holds page @index, or 0. */
static uint64_t find_page(struct linux_reader *reader, uint64_t mapping, uint64_t index)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t entry = linux_reader_word(reader, mapping + at->xa_head);
	struct linux_object node;

	for (int level = 0; (entry & 3) == XA_INTERNAL && level < MAX_LEVELS; level++) {
		if (!linux_reader_object(reader, entry - XA_INTERNAL,
					 at->xa_node_slots + 8ULL * (XA_CHUNK_SIZE - 1), &node))
			return 0;
		entry = linux_object_word(&node,
					  at->xa_node_slots + 8 * (uint32_t)(index >> node.bytes[0] % 64 &
									     (XA_CHUNK_SIZE - 1)));
		if ((entry & 3) == XA_INTERNAL && entry >> 2 < XA_CHUNK_SIZE)
			entry = linux_object_word(&node, at->xa_node_slots + 8 * (uint32_t)(entry >> 2));
	}
	return entry & 3 ? 0 : entry;
}

/* vmemmap lies outside the direct map. */
static bool read_page_fields(struct linux_reader *reader, uint64_t page, struct linux_object *ret)
{
	ret->size = MIN(reader->info->process.sizeof_page, sizeof(ret->bytes));
	return page_walker_read(&reader->kernel_space, page, ret->bytes, ret->size);
}

/* The struct page is checked after the copy, to refuse a page that was given to another file meanwhile. */
bool page_cache_read_page(struct linux_reader *reader, uint64_t mapping, uint64_t index, uint8_t *buffer,
			  size_t size)
{
	const struct linux_kernel_info *info = reader->info;
	const struct process_offsets *at = &info->process;
	uint64_t page = find_page(reader, mapping, index);
	struct linux_object before, after;

	if (page < info->vmemmap || !read_page_fields(reader, page, &before))
		return false;
	uint64_t first = linux_object_word(&before, at->page_index);
	uint64_t pfn = (page - info->vmemmap) / at->sizeof_page + (index - first);
	return index - first < MOST_PAGES_IN_FOLIO && linux_object_word(&before, 0) >> at->pg_uptodate & 1 &&
	       guest_ram_read(reader->ram, pfn * GUEST_PAGE, buffer, size) &&
	       read_page_fields(reader, page, &after) &&
	       linux_object_word(&after, at->page_mapping) == mapping &&
	       linux_object_word(&after, at->page_index) == first &&
	       (index == first || find_page(reader, mapping, index) == page) &&
	       (index == first || find_page(reader, mapping, first) == page);
}

bool page_cache_open(struct linux_reader *reader, uint64_t inode_gva, uint64_t *ret_mapping)
{
	const struct process_offsets *at = &reader->info->process;

	page_walker_flush(&reader->kernel_space);
	*ret_mapping = linux_reader_word(reader, inode_gva + at->i_mapping);
	return at->xa_head != NO_OFFSET && at->xa_node_slots != NO_OFFSET;
}

bool page_cache_read(struct linux_reader *reader, uint64_t inode_gva, uint8_t *buffer, size_t size)
{
	uint64_t mapping;

	if (!page_cache_open(reader, inode_gva, &mapping))
		return false;
	/* The end of a program is the least likely to be cached, so a miss shows soonest from there. */
	for (size_t index = (size + GUEST_PAGE - 1) / GUEST_PAGE; index--;) {
		if (!page_cache_read_page(reader, mapping, index, buffer + index * GUEST_PAGE,
					  MIN(size - index * GUEST_PAGE, GUEST_PAGE)))
			return false;
	}
	return true;
}
