#include "guest/arch/x86_64/ram_layouts.h"

#define MIB (1ULL << 20)
#define HIGH_RAM_START (4096 * MIB)

/* Where RAM below 4 GiB ends: QEMU's pc and q35, Firecracker, q35 and pc when small enough, and others. */
static const uint64_t low_ram_ends[] = { 3072 * MIB, 2048 * MIB, 3328 * MIB,
					 3584 * MIB, 2816 * MIB, 1024 * MIB };

static const struct ram_slot *block_at(const struct guest_ram *ram, size_t index)
{
	return &g_array_index(ram->blocks, struct ram_slot, index);
}

/* Lays @block out from @gpa on, around the hole, and returns where the next goes. */
static uint64_t place(struct guest_ram *ram, struct ram_slot block, uint64_t gpa, uint64_t low_end)
{
	while (block.size) {
		gpa = gpa == low_end ? HIGH_RAM_START : gpa;
		struct ram_slot slot = { gpa, block.hva,
					 gpa < low_end ? MIN(block.size, low_end - gpa) : block.size };
		g_array_append_val(ram->slots, slot);
		block.hva += slot.size;
		block.size -= slot.size;
		gpa += slot.size;
	}
	return gpa;
}

/* Further blocks, such as NUMA nodes, were mapped in order: downwards, as mmap goes, or upwards. */
bool pc_try_ram_layout(struct guest_ram *ram, size_t first, size_t variant)
{
	size_t count = ram->blocks->len, order = variant / G_N_ELEMENTS(low_ram_ends);
	uint64_t low_end = low_ram_ends[variant % G_N_ELEMENTS(low_ram_ends)];

	if (first >= count || order > (count > 2))
		return false;
	g_array_set_size(ram->slots, 0);
	uint64_t gpa = place(ram, *block_at(ram, first), 0, low_end);
	for (size_t step = 1; step < count; step++) {
		const struct ram_slot *block =
			block_at(ram, (order ? first + count - step : first + step) % count);
		if (block->size >= SMALLEST_EXTRA_BLOCK)
			gpa = place(ram, *block, gpa, low_end);
	}
	return true;
}
