/*
 * A guest's RAM, read from its hypervisor's address space without stopping or changing either. Only ordinary
 * memory is read, and only pages that are resident: reading another would allocate it, swap it in or block.
 */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	GUEST_PAGE = 4096,
	SMALLEST_EXTRA_BLOCK = 128 << 20, /* Below it lie video memory and malloc's arenas. */
};

struct ram_slot {
	uint64_t gpa, hva, size;
};

struct guest_ram {
	int32_t pid;
	int pagemap_fd;
	GArray *blocks; /* struct ram_slot with no gpa: the maps that could be RAM, the highest first. */
	GArray *slots; /* The layout in use. */
	uint64_t bytes_read;
	bool met_absent_page;
};

struct error *guest_ram_create(int32_t pid, struct guest_ram **ret);
void guest_ram_destroy(struct guest_ram *ram);
DEFINE_RELEASE(guest_ram)

/* The size of the blocks that are likely to be RAM. */
uint64_t guest_ram_size(const struct guest_ram *ram);

/*
 * KVM does not publish a VM's memory slots, so the caller tries the layouts that hypervisors use and keeps
 * the one in which the guest's structures make sense. Layout @variant has block @first at address 0. Both
 * count from 0, and this returns false once there are no more variants.
 */
bool guest_ram_try_layout(struct guest_ram *ram, size_t first, size_t variant);

/* One that KVM was seen to have goes before those that were guessed, if it lies in a block. */
void guest_ram_add_slot(struct guest_ram *ram, struct ram_slot slot);

/* Returns false if any part is outside RAM or not resident. Such parts read as zeros. */
bool guest_ram_read(struct guest_ram *ram, uint64_t gpa, void *buffer, size_t size);
