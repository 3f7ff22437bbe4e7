/* A guest's page cache, in a tree that the test builds. */
#include "guest/linux/files/page_cache.h"

#include "tests/unit/fake_guest.h"

#define DIRECT 0xffff888000000000ULL
#define PAGES 0xffffea0000000000ULL

enum {
	TOP_TABLE = 0x200000,
	MAPPING = 0x800,
	NODE = 0x1000,
	PFN = 2,
	UPTODATE = 1,
};

/* Only the file's first page is cached. Returns which of the pages from @first on are found. */
static uint64_t find_pages(bool has_node, uint64_t first)
{
	static struct fake_guest guest;
	struct linux_kernel_info info = {
		.arch = &x86_64_guest_arch,
		.top_table = { TOP_TABLE, { 4, 12 } },
		.direct_start = DIRECT,
		.direct_end = PAGES,
		.vmemmap = PAGES,
		.process = { .xa_node_slots = 8, .page_mapping = 8, .page_index = 16, .sizeof_page = 32 }
	};
	g_autofree uint8_t *buffer = g_malloc((size_t)PAGE_BATCH * GUEST_PAGE);
	uint64_t page = PAGES + 32ULL * PFN;
	struct linux_reader reader;

	if (!guest.ram)
		fake_guest_init(&guest);
	set_entry(&guest, TOP_TABLE, PAGES >> 39 & 511, TOP_TABLE + GUEST_PAGE);
	set_entry(&guest, TOP_TABLE + GUEST_PAGE, 0, LARGE);
	memset(guest.memory, 0, 8UL * GUEST_PAGE);
	memcpy(guest.memory + (page - PAGES), (uint64_t[]){ UPTODATE, DIRECT + MAPPING, 0 }, 24);
	memcpy(guest.memory + MAPPING, &(uint64_t){ has_node ? DIRECT + NODE + 2 : page }, 8);
	memcpy(guest.memory + NODE + 8, &page, 8);
	linux_reader_init(&reader, &info, guest.ram);
	return page_cache_read_pages(&reader, DIRECT + MAPPING, first, 4, buffer);
}

static void no_page_is_found_beyond_what_the_tree_reaches(void **state)
{
	assert_int_equal(find_pages(false, 0), 1);
	assert_int_equal(find_pages(true, 0), 1);
	assert_int_equal(find_pages(true, 64), 0);
}

RUN_TESTS(cmocka_unit_test(no_page_is_found_beyond_what_the_tree_reaches))
