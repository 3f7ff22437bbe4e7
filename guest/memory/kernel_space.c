#include "guest/memory/kernel_space.h"

#include "guest/memory/paging.h"

#include <string.h>

#define NO_EXECUTE (1ULL << 63)

enum {
	WRITABLE = 2,
	TABLE_FLAGS_MASK = 0xf9b, /* All but user, accessed and dirty. */
	LOW_MEMORY_END = 0xa0000,
	LAST = TABLE_ENTRIES - 1,
};

static uint64_t last_entry_target(struct guest_ram *ram, uint64_t table_gpa)
{
	uint64_t entry;

	guest_ram_read(ram, table_gpa + LAST * sizeof(entry), &entry, sizeof(entry));
	return (entry & TABLE_FLAGS_MASK) == (PAGE_IS_PRESENT | WRITABLE) ? entry & FRAME_MASK : 0;
}

/* It has two entries, for the image and the modules, and their tables follow it in the image. */
static bool is_kernel_table(struct guest_ram *ram, uint64_t gpa)
{
	uint64_t entries[TABLE_ENTRIES], others = 0;

	if (!gpa || !guest_ram_read(ram, gpa, entries, sizeof(entries)))
		return false;
	for (int i = 0; i < LAST - 1; i++)
		others |= entries[i];
	return !others && entries[LAST - 1] & entries[LAST] & PAGE_IS_PRESENT &&
	       (entries[LAST - 1] & FRAME_MASK) == gpa + GUEST_PAGE;
}

static uint64_t follow_trampoline(struct guest_ram *ram, uint64_t trampoline_gpa)
{
	uint64_t four_levels = last_entry_target(ram, trampoline_gpa);

	if (!four_levels || is_kernel_table(ram, four_levels))
		return four_levels;
	uint64_t five_levels = last_entry_target(ram, four_levels);
	return is_kernel_table(ram, five_levels) ? five_levels : 0;
}

bool kernel_space_find(struct guest_ram *ram, uint64_t *from_gpa, struct kernel_space *ret)
{
	for (; *from_gpa < LOW_MEMORY_END; *from_gpa += GUEST_PAGE) {
		uint64_t table_gpa = follow_trampoline(ram, *from_gpa);
		if (table_gpa) {
			*ret = (struct kernel_space){ ram, *from_gpa, table_gpa };
			*from_gpa += GUEST_PAGE;
			return true;
		}
	}
	return false;
}

bool kernel_space_is_likely(struct guest_ram *ram)
{
	for (uint64_t gpa = LOW_MEMORY_END; gpa; gpa -= GUEST_PAGE) {
		if (last_entry_target(ram, gpa - GUEST_PAGE))
			return true;
	}
	return false;
}

bool kernel_space_refresh(struct kernel_space *space)
{
	for (size_t level = 0; level < G_N_ELEMENTS(space->recent); level++)
		space->recent[level].gpa = 0;
	return follow_trampoline(space->ram, space->trampoline_gpa) == space->table_gpa;
}

struct translation kernel_space_translate(struct kernel_space *space, uint64_t gva)
{
	struct translation found = {
		.gpa = space->table_gpa, .size = GUEST_PAGE, .writable = true, .executable = true
	};

	for (int level = 0, shift = 30; gva >= KERNEL_IMAGE_AREA; level++, shift -= 9) {
		struct page_table *table = &space->recent[level];
		if (table->gpa != found.gpa || !found.gpa)
			guest_ram_read(space->ram, table->gpa = found.gpa, table->entries,
				       sizeof(table->entries));
		uint64_t entry = table->entries[gva >> shift & LAST], within = (1ULL << shift) - 1;
		found.size = within + 1 - (gva & within);
		found.gpa = entry & FRAME_MASK;
		found.writable &= (entry & WRITABLE) != 0;
		found.executable &= !(entry & NO_EXECUTE);
		if (!(entry & PAGE_IS_PRESENT))
			break;
		if (shift == 12 || entry & PAGE_IS_LARGE) {
			found.gpa = (found.gpa & ~within) + (gva & within);
			found.present = true;
			break;
		}
	}
	return found;
}

bool kernel_space_read(struct kernel_space *space, uint64_t gva, void *buffer, size_t size)
{
	bool whole = true;

	space->bytes_asked += size;
	for (size_t done = 0, length; done < size; done += length) {
		struct translation page = kernel_space_translate(space, gva + done);
		length = MIN(size - done, page.size);
		if (!page.present) {
			memset((uint8_t *)buffer + done, 0, size - done);
			return false;
		}
		whole &= guest_ram_read(space->ram, page.gpa, (uint8_t *)buffer + done, length);
	}
	return whole;
}

unsigned kernel_space_levels(struct kernel_space *space, uint64_t top_table_gva)
{
	uint64_t last_entry;

	kernel_space_read(space, top_table_gva + LAST * sizeof(last_entry), &last_entry, sizeof(last_entry));
	return (last_entry ^ space->table_gpa) & FRAME_MASK ? 5 : 4;
}
