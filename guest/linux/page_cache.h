/* Reads a file's first bytes from a Linux guest's page cache. */
#pragma once

#include "guest/linux/reader.h"

/* Fails if a page is not cached, or left the cache while it was being read. */
bool page_cache_read(struct linux_reader *reader, uint64_t inode_gva, uint8_t *buffer, size_t size);
/* The first @size bytes of one page. */
bool page_cache_read_page(struct linux_reader *reader, uint64_t inode_gva, uint64_t index, uint8_t *buffer,
			  size_t size);
