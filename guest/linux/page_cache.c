#include "guest/linux/page_cache.h"
#include "guest/memory/paging.h"

/* The cache is an XArray: a radix tree whose entries tell their kind by their two lowest bits. */
enum {
	INTERNAL = 2, /* A node or, if small, the index of the slot that has a larger page. */
	SLOT_BITS = 6,
	SLOT_COUNT = 1 << SLOT_BITS,
	MAX_LEVELS = 8,
	MOST_PAGES_IN_FOLIO = 1 << 18,
};

/* The struct page that holds page @index, or 0. */
static uint64_t find_page(struct linux_reader *reader, uint64_t cache, uint64_t index)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t entry = linux_reader_word(reader, cache + at->cache_head);
	struct linux_object node;

	for (int level = 0; (entry & 3) == INTERNAL && level < MAX_LEVELS; level++) {
		if (!linux_reader_object(reader, entry - INTERNAL, at->node_slots + 8ULL * (SLOT_COUNT - 1),
					 &node))
			return 0;
		entry = linux_object_word(&node, at->node_slots + 8 * (uint32_t)(index >> node.bytes[0] % 64 &
										 (SLOT_COUNT - 1)));
		if ((entry & 3) == INTERNAL && entry >> 2 < SLOT_COUNT)
			entry = linux_object_word(&node, at->node_slots + 8 * (uint32_t)(entry >> 2));
	}
	return entry & 3 ? 0 : entry;
}

/* The array of struct page has page tables of its own,
 * so a page's fields cannot be read like other objects. */
static bool read_page_fields(struct linux_reader *reader, uint64_t page, struct linux_object *ret)
{
	const struct linux_kernel_info *info = reader->info;
	uint64_t gpa;

	ret->size = MIN(info->process.page_size, sizeof(ret->bytes));
	return paging_translate(reader->ram, info->top_table_gpa, info->levels, page, &gpa) &&
	       guest_ram_read(reader->ram, gpa, ret->bytes, ret->size);
}

/* Its fields are checked after the copy,
 * so that a page which was given to another file meanwhile is refused. */
static bool read_page(struct linux_reader *reader, uint64_t cache, uint64_t index, uint8_t *buffer,
		      size_t size)
{
	const struct linux_kernel_info *info = reader->info;
	const struct process_offsets *at = &info->process;
	uint64_t page = find_page(reader, cache, index);
	struct linux_object before, after;

	if (page < info->pages_start || !read_page_fields(reader, page, &before))
		return false;
	uint64_t first = linux_object_word(&before, at->page_index);
	uint64_t frame = (page - info->pages_start) / at->page_size + (index - first);
	return index - first < MOST_PAGES_IN_FOLIO &&
	       linux_object_word(&before, 0) >> at->page_valid_bit & 1 &&
	       guest_ram_read(reader->ram, frame * GUEST_PAGE, buffer, size) &&
	       read_page_fields(reader, page, &after) && linux_object_word(&after, at->page_cache) == cache &&
	       linux_object_word(&after, at->page_index) == first &&
	       (index == first || find_page(reader, cache, index) == page) &&
	       (index == first || find_page(reader, cache, first) == page);
}

bool page_cache_read_page(struct linux_reader *reader, uint64_t inode_gva, uint64_t index, uint8_t *buffer,
			  size_t size)
{
	const struct process_offsets *at = &reader->info->process;

	return at->cache_head != NO_OFFSET && at->node_slots != NO_OFFSET &&
	       read_page(reader, linux_reader_word(reader, inode_gva + at->inode_cache), index, buffer, size);
}

bool page_cache_read(struct linux_reader *reader, uint64_t inode_gva, uint8_t *buffer, size_t size)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t cache = linux_reader_word(reader, inode_gva + at->inode_cache);

	if (at->cache_head == NO_OFFSET || at->node_slots == NO_OFFSET)
		return false;
	/* The end of a program is the least likely to be cached, so a miss shows soonest from there. */
	for (size_t index = (size + GUEST_PAGE - 1) / GUEST_PAGE; index--;) {
		if (!read_page(reader, cache, index, buffer + index * GUEST_PAGE,
			       MIN(size - index * GUEST_PAGE, GUEST_PAGE)))
			return false;
	}
	return true;
}
