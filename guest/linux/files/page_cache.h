/* Reads a file's first bytes from a Linux guest's page cache. */
#pragma once

#include "guest/linux/reader.h"

enum {
	PAGE_BATCH = 64
};

/* Fails if a page is not cached, or left the cache while it was being read. */
bool page_cache_read(struct linux_reader *reader, uint64_t inode_gva, uint8_t *buffer, size_t size);

/* Its first page. The way there may be through kept pages of RAM, but not the check that it still holds. */
bool page_cache_read_first(struct linux_reader *reader, uint64_t inode_gva, uint8_t *page);

/* Finds the inode's struct address_space. Fails if the kernel's page cache is not an XArray. */
bool page_cache_open(struct linux_reader *reader, uint64_t inode_gva, uint64_t *ret_mapping);
/* Reads @count pages of GUEST_PAGE bytes from an open @mapping, at most PAGE_BATCH. Returns a bit for each
 * that it has. */
uint64_t page_cache_read_pages(struct linux_reader *reader, uint64_t mapping, uint64_t first, size_t count,
			       uint8_t *buffer);
