/* Walks a guest's page tables, in the format that its architecture gives. */
#pragma once

#include "guest/memory/ram.h"

/* A table is one of the guest's pages, of 64-bit entries. */
enum {
	TABLE_ENTRIES = GUEST_PAGE / sizeof(uint64_t), /* Of the smallest. */
	MAX_PAGING_LEVELS = 5,
};

struct translation {
	uint64_t gpa;
	uint64_t size; /* From the address to the end of its page, or of the hole. */
	bool present, writable, executable;
};

struct page_entry {
	uint64_t gpa; /* Of the next table, or of the page. */
	bool present, writable, executable;
	bool is_huge; /* Above the lowest level: it maps a page, and not a table. */
};

struct paging_format {
	struct page_entry (*decode)(uint64_t entry, struct paging_shape shape, bool is_lowest);
};

/* The table at which a walk starts. It need not be the top one. */
struct page_root {
	uint64_t gpa;
	struct paging_shape shape; /* Its levels begin with this table's. */
	uint64_t lowest_gva; /* It maps nothing below this. */
};

/* Like a TLB, it keeps the tables that it has read until it is flushed. */
struct page_walker {
	struct guest_ram *ram; /* Borrowed. */
	const struct paging_format *format;
	struct page_root root;
	uint64_t bytes_asked; /* Of page_walker_read(), which takes time for absent pages too. */
	struct cached_table {
		bool is_valid;
		uint64_t gpa, entries[TABLE_ENTRIES];
	} tables[MAX_PAGING_LEVELS]; /* The part that was read last of each level. */
};

void page_walker_init(struct page_walker *walker, struct guest_ram *ram, const struct paging_format *format,
		      struct page_root root);
void page_walker_flush(struct page_walker *walker);

struct translation page_walker_translate(struct page_walker *walker, uint64_t gva);
/* Returns false if any part is unmapped or not resident. Such parts, and all after a hole, read as zeros. */
bool page_walker_read(struct page_walker *walker, uint64_t gva, void *buffer, size_t size);
/* What cannot be read is zeros. */
uint64_t page_walker_word(struct page_walker *walker, uint64_t gva);
