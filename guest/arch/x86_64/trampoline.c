#include "guest/arch/x86_64/trampoline.h"

#include "guest/arch/x86_64/x86_64.h"

enum {
	TABLE_FLAGS_MASK = 0xf9b, /* All but user, accessed and dirty. */
	LOW_MEMORY_END = 0xa0000,
	LAST = TABLE_ENTRIES - 1,
	KERNEL_TABLE_LEVELS = 3,
};

/* The gpa of the table that the last of @entries points to, or 0. */
static uint64_t last_table(const uint64_t *entries)
{
	return (entries[LAST] & TABLE_FLAGS_MASK) == (PTE_PRESENT | PTE_WRITABLE)
		       ? entries[LAST] & PTE_FRAME_MASK
		       : 0;
}

/* level3_kernel_pgt has two entries, for the image and the modules, and their tables follow it in the image.
 */
static bool is_kernel_table(const uint64_t *entries, uint64_t gpa)
{
	uint64_t others = 0;

	for (int i = 0; i < LAST - 1; i++)
		others |= entries[i];
	return !others && entries[LAST - 1] & entries[LAST] & PTE_PRESENT &&
	       (entries[LAST - 1] & PTE_FRAME_MASK) == gpa + GUEST_PAGE;
}

GArray *trampoline_find_tables(struct guest_ram *ram)
{
	g_autofree uint64_t *low_memory = g_malloc(LOW_MEMORY_END);
	GArray *found = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	guest_ram_read(ram, 0, low_memory, LOW_MEMORY_END);
	for (uint64_t gpa = 0; gpa < LOW_MEMORY_END; gpa += GUEST_PAGE) {
		if (last_table(low_memory + gpa / sizeof(*low_memory)))
			g_array_append_val(found, gpa);
	}
	return found;
}

bool trampoline_follow(struct guest_ram *ram, uint64_t table_gpa, struct page_root *ret)
{
	uint64_t entries[TABLE_ENTRIES];

	guest_ram_read(ram, table_gpa, entries, sizeof(entries));
	for (int levels = 4; levels <= 5; levels++) {
		uint64_t gpa = last_table(entries);
		if (!gpa || !guest_ram_read(ram, gpa, entries, sizeof(entries)))
			break;
		if (is_kernel_table(entries, gpa)) {
			*ret = (struct page_root){ gpa, X86_PAGING(KERNEL_TABLE_LEVELS), KERNEL_IMAGE_AREA };
			return true;
		}
	}
	return false;
}
