/*
 * The top 2 GiB of an x86-64 Linux guest's addresses, where its kernel image and modules are. One page table
 * maps them for every process, with four or five levels and with or without page-table isolation.
 */
#pragma once

#include "guest/memory/ram.h"

#define KERNEL_IMAGE_AREA 0xffffffff80000000ULL
#define KERNEL_MODULE_AREA 0xffffffffc0000000ULL

enum {
	TABLE_ENTRIES = 512
};

struct page_table {
	uint64_t gpa; /* 0 while it holds none. */
	uint64_t entries[TABLE_ENTRIES];
};

struct kernel_space {
	struct guest_ram *ram; /* Borrowed. */
	uint64_t trampoline_gpa, table_gpa;
	struct page_table recent[3]; /* One for each level. */
	uint64_t bytes_asked; /* Of kernel_space_read(), which takes time for absent ones too. */
};

/*
 * At each boot Linux writes a page table for starting other CPUs into the first MiB, and its last entry leads
 * to that table. So the running kernel is found with the same few reads in a guest of any size, copies from
 * earlier boots are never met, and no guest program can plant one: the first MiB is not given to them.
 *
 * Finds the next such table from *@from_gpa on, in the RAM's current layout.
 */
bool kernel_space_find(struct guest_ram *ram, uint64_t *from_gpa, struct kernel_space *ret);
/* Whether the first MiB holds anything like that page table. It is the same in every layout. */
bool kernel_space_is_likely(struct guest_ram *ram);
/* Whether the first MiB still leads to this table. It also drops the tables that were read. */
bool kernel_space_refresh(struct kernel_space *space);

struct translation {
	uint64_t gpa;
	uint64_t size; /* From the address to the end of its page, or of the hole. */
	bool present, writable, executable;
};

struct translation kernel_space_translate(struct kernel_space *space, uint64_t gva);
bool kernel_space_read(struct kernel_space *space, uint64_t gva, void *buffer, size_t size);

/* How many levels of page tables the guest has, given the address of its kernel's top one: 4 or 5. */
unsigned kernel_space_levels(struct kernel_space *space, uint64_t top_table_gva);
