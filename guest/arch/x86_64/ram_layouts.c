#include "guest/arch/x86_64/ram_layouts.h"

#define MIB (1ULL << 20)

/* Where RAM below 4 GiB ends: QEMU's pc and q35, Firecracker, q35 and pc when small enough, and others. */
static const uint64_t low_ram_ends[] = { 3072 * MIB, 2048 * MIB, 3328 * MIB,
					 3584 * MIB, 2816 * MIB, 1024 * MIB };
/* On AMD, QEMU moves the rest to 1 TiB if it could otherwise reach the addresses that HyperTransport
 * reserves. */
static const uint64_t high_ram_starts[] = { 4096 * MIB, MIB *MIB };
/* Firecracker and Cloud Hypervisor map the rest just below the low RAM, and Linux makes one map of the two.
 */
static const uint64_t merged_low_sizes[] = { 3072 * MIB, 3328 * MIB };

struct hole {
	uint64_t start, end;
};

static const struct ram_slot *block_at(const struct guest_ram *ram, size_t index)
{
	return &g_array_index(ram->blocks, struct ram_slot, index);
}

/* Lays @block out from @gpa on, around the hole, and returns where the next goes. */
static uint64_t place(struct guest_ram *ram, struct ram_slot block, uint64_t gpa, struct hole hole)
{
	while (block.size) {
		gpa = gpa == hole.start ? hole.end : gpa;
		struct ram_slot slot = { gpa, block.hva,
					 gpa < hole.start ? MIN(block.size, hole.start - gpa) : block.size };
		g_array_append_val(ram->slots, slot);
		block.hva += slot.size;
		block.size -= slot.size;
		gpa += slot.size;
	}
	return gpa;
}

static void place_merged(struct guest_ram *ram, struct ram_slot block, uint64_t low_size)
{
	uint64_t high_size = block.size - low_size;
	struct ram_slot slots[] = { { 0, block.hva + high_size, low_size },
				    { high_ram_starts[0], block.hva, high_size } };

	g_array_append_vals(ram->slots, slots, block.size > low_size ? G_N_ELEMENTS(slots) : 0);
}

/* Further blocks, such as NUMA nodes, were mapped in order: downwards, as mmap goes, or upwards. */
bool pc_try_ram_layout(struct guest_ram *ram, size_t first, size_t variant)
{
	const size_t lows = G_N_ELEMENTS(low_ram_ends), highs = G_N_ELEMENTS(high_ram_starts);
	size_t count = ram->blocks->len, order = variant / lows / highs;
	struct hole hole = { low_ram_ends[variant % lows], high_ram_starts[variant / lows % highs] };

	if (first >= count * (1 + G_N_ELEMENTS(merged_low_sizes)) || order > (count > 2) ||
	    (first >= count && variant))
		return false;
	g_array_set_size(ram->slots, 0);
	if (first >= count) {
		place_merged(ram, *block_at(ram, first % count), merged_low_sizes[first / count - 1]);
		return true;
	}
	uint64_t gpa = place(ram, *block_at(ram, first), 0, hole);
	for (size_t step = 1; step < count; step++) {
		const struct ram_slot *block =
			block_at(ram, (order ? first + count - step : first + step) % count);
		if (block->size >= SMALLEST_EXTRA_BLOCK)
			gpa = place(ram, *block, gpa, hole);
	}
	return true;
}
