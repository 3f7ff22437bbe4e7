/*
 * The parts of a hypervisor's address space that are its guest's RAM, read without stopping or changing
 * either. Only ordinary memory is read, and only pages that are resident: reading another would allocate it,
 * swap it in or block. This needs privilege, so it runs in the recorder.
 */
#pragma once

#include "guest/capture/kvm_slots.h"
#include "guest/memory/ram.h"

/* One of the two is NULL, or both. */
struct slot_access {
	const struct kvm_slots *slots;
	const char *why_not;
};

struct hypervisor_memory {
	int32_t pid;
	int pagemap_fd;
	struct slot_access kvm; /* Borrowed. */
	GArray *listed; /* struct memory_slot, as KVM last had them. */
	GArray *blocks; /* The slots that are RAM, or else the maps that may be. Nothing outside them is read.
			 */
	uint64_t bytes_read;
};

void hypervisor_memory_init(struct hypervisor_memory *memory, int32_t pid, struct slot_access kvm);
void hypervisor_memory_deinit(struct hypervisor_memory *memory);

struct ram_source hypervisor_memory_source(struct hypervisor_memory *memory);

/* The size of the maps that are likely to be RAM. */
uint64_t hypervisor_memory_size(int32_t pid);
