/*
 * Finds a running x86-64 Linux kernel. At each boot it writes a page table into the first MiB, for the
 * real-mode trampoline that starts other CPUs. The last entry there leads to level3_kernel_pgt, which maps
 * the image and the modules for every process, with four or five levels and with or without page-table
 * isolation.
 *
 * So the kernel is found with the same few reads in a guest of any size, images from earlier boots are never
 * met, and no guest program can plant a false one: Linux does not give the first MiB to programs.
 */
#pragma once

#include "guest/memory/paging.h"

/* The gpas (uint64_t) of the pages in the first MiB that look like the trampoline's page table. */
GArray *trampoline_find_tables(struct guest_ram *ram);
/* Whether the page at @table_gpa leads to a level3_kernel_pgt. */
bool trampoline_follow(struct guest_ram *ram, uint64_t table_gpa, struct page_root *ret);
