/* An x86-64 guest played by a block of this process's own memory. Its first 2 MiB of modules are mapped. */
#pragma once

#include "guest/arch/x86_64/trampoline.h"
#include "guest/arch/x86_64/x86_64.h"
#include "guest/memory/hypervisor_memory.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

enum {
	RAM_SIZE = 32 << 20,
	TRAMPOLINE = 0x9c000,
	KERNEL_TABLE = 0x1000000,
	MODULE_PAGES = 0x400000, /* Mapped at the start of the module area. */
	PRESENT_WRITABLE = 0x63,
	LARGE = 0x80,
};

struct fake_guest {
	struct hypervisor_memory source;
	uint8_t *memory;
	struct guest_ram *ram;
	struct page_walker space;
};

static inline void set_entry(const struct fake_guest *guest, uint64_t table, size_t index, uint64_t target)
{
	((uint64_t *)(guest->memory + table))[index] = target | PRESENT_WRITABLE;
}

static inline bool fake_guest_find_kernel(struct fake_guest *guest, uint64_t trampoline_gpa)
{
	struct page_root root;

	if (!trampoline_follow(guest->ram, trampoline_gpa, &root))
		return false;
	page_walker_init(&guest->space, guest->ram, x86_64_guest_arch.paging, root);
	return true;
}

static inline void fake_guest_init(struct fake_guest *guest)
{
	uint8_t *guarded =
		mmap(NULL, RAM_SIZE + 2 * GUEST_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	guest->memory = guarded + GUEST_PAGE;
	mprotect(guest->memory, RAM_SIZE, PROT_READ | PROT_WRITE);
	madvise(guest->memory, RAM_SIZE, MADV_NOHUGEPAGE);
	set_entry(guest, TRAMPOLINE, 511, KERNEL_TABLE);
	set_entry(guest, KERNEL_TABLE, 510, KERNEL_TABLE + GUEST_PAGE);
	set_entry(guest, KERNEL_TABLE, 511, KERNEL_TABLE + 2 * GUEST_PAGE);
	set_entry(guest, KERNEL_TABLE + 2 * GUEST_PAGE, 0, MODULE_PAGES | LARGE);
	hypervisor_memory_init(&guest->source, getpid(), (struct slot_access){ 0 });
	assert_null(guest_ram_create(hypervisor_memory_source(&guest->source), &guest->ram));
	g_array_set_size(guest->ram->blocks, 0);
	g_array_append_vals(guest->ram->blocks,
			    &(struct ram_slot){ .hva = (uintptr_t)guest->memory, .size = RAM_SIZE }, 1);
	assert_true(x86_64_guest_arch.try_ram_layout(guest->ram, 0, 0));
	assert_true(fake_guest_find_kernel(guest, TRAMPOLINE));
}

static inline void fake_guest_deinit(struct fake_guest *guest)
{
	munmap(guest->memory - GUEST_PAGE, RAM_SIZE + 2 * GUEST_PAGE);
	guest_ram_destroy(guest->ram);
	hypervisor_memory_deinit(&guest->source);
}
