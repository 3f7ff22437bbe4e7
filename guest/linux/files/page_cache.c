#include "guest/linux/files/page_cache.h"

/* The cache is an XArray: a radix tree whose entries tell their kind by their two lowest bits. */
enum {
	/* A node or, if small, a sibling entry: the index of the slot that holds a large folio. */
	XA_INTERNAL = 2,
	XA_CHUNK_SHIFT = 6,
	XA_CHUNK_SIZE = 1 << XA_CHUNK_SHIFT,
	MAX_LEVELS = 8,
	MOST_PAGES_IN_FOLIO = 1 << 18,
};

/* The struct page that holds page @index, or 0. The tree is only as high as its highest index needs. */
static uint64_t find_page(struct linux_reader *reader, uint64_t mapping, uint64_t index)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t entry = linux_reader_word(reader, mapping + at->xa_head);
	struct linux_object node;

	if ((entry & 3) != XA_INTERNAL && index)
		return 0;
	for (int level = 0; (entry & 3) == XA_INTERNAL && level < MAX_LEVELS; level++) {
		if (!linux_reader_object(reader, entry - XA_INTERNAL,
					 at->xa_node_slots + 8ULL * (XA_CHUNK_SIZE - 1), &node) ||
		    (!level && index >> node.bytes[0] % 64 >= XA_CHUNK_SIZE))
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

/* A part of a file of the smallest page's size, and the folio that held it when it was found. */
struct cached_page {
	uint64_t folio, first_index, index; /* The indexes count the guest's own pages, */
	uint64_t pfn; /* and this the smallest. */
};

static bool locate(struct linux_reader *reader, uint64_t mapping, uint64_t part, struct cached_page *ret)
{
	const struct linux_kernel_info *info = reader->info;
	const struct process_offsets *at = &info->process;
	uint64_t parts = (1ULL << info->top_table.shape.page_bits) / GUEST_PAGE,
		 index = ret->index = part / parts;
	struct linux_object fields;

	ret->folio = find_page(reader, mapping, index);
	if (!info->vmemmap || ret->folio < info->vmemmap || !read_page_fields(reader, ret->folio, &fields))
		return false;
	ret->first_index = linux_object_word(&fields, at->page_index);
	ret->pfn = ((ret->folio - info->vmemmap) / at->sizeof_page + (index - ret->first_index)) * parts +
		   part % parts;
	return index - ret->first_index < MOST_PAGES_IN_FOLIO &&
	       linux_object_word(&fields, 0) >> at->pg_uptodate & 1;
}

static bool is_still_there(struct linux_reader *reader, uint64_t mapping, const struct cached_page *page)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t index = page->index;
	struct linux_object fields;

	return read_page_fields(reader, page->folio, &fields) &&
	       linux_object_word(&fields, at->page_mapping) == mapping &&
	       linux_object_word(&fields, at->page_index) == page->first_index &&
	       (index == page->first_index || (find_page(reader, mapping, index) == page->folio &&
					       find_page(reader, mapping, page->first_index) == page->folio));
}

/* Pages that follow one another in RAM, upwards or downwards, are taken in one read. Returns those that it
 * read. */
static uint64_t copy_pages(struct guest_ram *ram, const struct cached_page *pages, uint64_t found,
			   uint8_t *buffer)
{
	g_autofree uint8_t *run = g_malloc((size_t)PAGE_BATCH * GUEST_PAGE);

	for (size_t i = 0, end; i < PAGE_BATCH; i = end) {
		end = i + 1;
		if (!(found >> i & 1))
			continue;
		uint64_t step = end < PAGE_BATCH && found >> end & 1 && pages[end].pfn < pages[i].pfn
					? UINT64_MAX
					: 1;
		while (end < PAGE_BATCH && found >> end & 1 && pages[end].pfn == pages[end - 1].pfn + step)
			end++;
		uint64_t lowest = pages[step == 1 ? i : end - 1].pfn;
		bool is_read = guest_ram_read(ram, lowest * GUEST_PAGE, run, (end - i) * GUEST_PAGE);
		for (size_t j = i; j < end; j++) {
			memcpy(buffer + j * GUEST_PAGE, run + (pages[j].pfn - lowest) * GUEST_PAGE,
			       GUEST_PAGE);
			found &= ~((uint64_t)!is_read << j);
		}
	}
	return found;
}

/* Each struct page is read again after the copy, to refuse a page that was given to another file meanwhile.
 */
uint64_t page_cache_read_pages(struct linux_reader *reader, uint64_t mapping, uint64_t first, size_t count,
			       uint8_t *buffer)
{
	struct cached_page pages[PAGE_BATCH] = { 0 };
	uint64_t found = 0;

	guest_ram_keep_pages(reader->ram, true);
	for (size_t i = 0; i < count; i++)
		found |= (uint64_t)locate(reader, mapping, first + i, &pages[i]) << i;
	guest_ram_keep_pages(reader->ram, false);
	found = copy_pages(reader->ram, pages, found, buffer);
	guest_ram_keep_pages(reader->ram, true);
	for (size_t i = 0; i < count; i++) {
		if (found >> i & 1 && !is_still_there(reader, mapping, &pages[i]))
			found &= ~(1ULL << i);
	}
	guest_ram_keep_pages(reader->ram, false);
	return found;
}

bool page_cache_open(struct linux_reader *reader, uint64_t inode_gva, uint64_t *ret_mapping)
{
	const struct process_offsets *at = &reader->info->process;

	page_walker_flush(&reader->kernel_space);
	*ret_mapping = linux_reader_word(reader, inode_gva + at->i_mapping);
	return at->xa_head != NO_OFFSET && at->xa_node_slots != NO_OFFSET;
}

bool page_cache_read_first(struct linux_reader *reader, uint64_t inode_gva, uint8_t *page)
{
	bool kept_pages = reader->ram->keeps_pages;
	struct cached_page found;
	uint64_t mapping;

	if (!page_cache_open(reader, inode_gva, &mapping) || !locate(reader, mapping, 0, &found))
		return false;
	reader->ram->keeps_pages = false;
	bool is_read = guest_ram_read(reader->ram, found.pfn * GUEST_PAGE, page, GUEST_PAGE) &&
		       is_still_there(reader, mapping, &found);
	reader->ram->keeps_pages = kept_pages;
	return is_read;
}

bool page_cache_read(struct linux_reader *reader, uint64_t inode_gva, uint8_t *buffer, size_t size)
{
	const size_t batch_size = (size_t)PAGE_BATCH * GUEST_PAGE;
	g_autofree uint8_t *batch = g_malloc(batch_size);
	uint64_t mapping;

	if (!page_cache_open(reader, inode_gva, &mapping))
		return false;
	/* The end of a program is the least likely to be cached, so a miss shows soonest from there. */
	for (size_t number = (size + batch_size - 1) / batch_size; number--;) {
		size_t length = MIN(size - number * batch_size, batch_size),
		       count = (length + GUEST_PAGE - 1) / GUEST_PAGE;
		uint64_t found = page_cache_read_pages(reader, mapping, number * PAGE_BATCH, count, batch);
		if ((size_t)__builtin_popcountll(found) != count)
			return false;
		memcpy(buffer + number * batch_size, batch, length);
	}
	return true;
}
