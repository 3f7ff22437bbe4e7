/*
 * The blocks of a hypervisor's address space that may be its guest's RAM, read without stopping or changing
 * either. Only ordinary memory is read, and only pages that are resident: reading another would allocate it,
 * swap it in or block. This needs privilege, so it runs in the recorder.
 */
#pragma once

#include "guest/memory/ram.h"

struct hypervisor_memory {
	int32_t pid;
	int pagemap_fd;
	GArray *blocks; /* As ram_source.list_blocks() last found them. Nothing outside them is read. */
	uint64_t bytes_read;
};

void hypervisor_memory_init(struct hypervisor_memory *memory, int32_t pid);
void hypervisor_memory_deinit(struct hypervisor_memory *memory);

struct ram_source hypervisor_memory_source(struct hypervisor_memory *memory);

/* Fills @blocks, of struct ram_slot, without opening the memory. The highest comes first. */
void hypervisor_memory_find_blocks(int32_t pid, GArray *blocks);
/* The size of the blocks that are likely to be RAM. */
uint64_t hypervisor_memory_size(int32_t pid);
