/* A guest's page tables, as a list of entries to set in a few pages that are otherwise empty. */
#include "guest/linux/linux_arch.h"
#include "guest/memory/paging.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fake_guest.h"

enum {
	TABLES = 8,
};

struct input {
	uint64_t gvas[4];
	struct change {
		uint32_t table, index;
		uint64_t entry;
	} changes[24];
};

static uint64_t table_gpa(uint32_t table)
{
	table %= TABLES;
	return table < 2 ? TRAMPOLINE - table * GUEST_PAGE : KERNEL_TABLE + (table - 2) * GUEST_PAGE;
}

/* A model of the walk, which reads one entry at a time and keeps none. */
static bool translate_simply(struct guest_ram *ram, struct page_root root, uint64_t gva, uint64_t *ret_gpa)
{
	uint64_t entry = root.gpa;

	for (unsigned shift = 3 + 9 * root.shape.levels; gva >= root.lowest_gva; shift -= 9) {
		uint64_t within = (1ULL << shift) - 1;
		guest_ram_read(ram, (entry & PTE_FRAME_MASK) + 8 * (gva >> shift & 511), &entry,
			       sizeof(entry));
		*ret_gpa = (entry & PTE_FRAME_MASK & ~within) + (gva & within);
		if (!(entry & PTE_PRESENT) || shift == 12 || entry & PTE_HUGE)
			return entry & PTE_PRESENT;
	}
	return false;
}

static void check_translation(struct page_walker *walker, uint64_t gva)
{
	struct translation page = page_walker_translate(walker, gva);
	uint8_t bytes[2 * GUEST_PAGE];
	uint64_t gpa = 0;

	g_assert_cmpuint(page.size, >, 0);
	g_assert_true(translate_simply(walker->ram, walker->root, gva, &gpa) == page.present);
	g_assert_true(!page.present || gpa == page.gpa);
	page_walker_read(walker, gva, bytes, sizeof(bytes));
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	static struct fake_guest guest;
	struct input input;

	if (!guest.ram)
		fake_guest_init(&guest);
	fuzz_fill(&input, sizeof(input), data, size);
	for (uint32_t table = 0; table < TABLES; table++)
		memset(guest.memory + table_gpa(table), 0, GUEST_PAGE);
	for (const struct change *change = input.changes;
	     change < input.changes + G_N_ELEMENTS(input.changes); change++)
		((uint64_t *)(guest.memory + table_gpa(change->table)))[change->index % TABLE_ENTRIES] =
			change->entry;
	if (!fake_guest_find_kernel(&guest, table_gpa(1)) && !fake_guest_find_kernel(&guest, table_gpa(0)))
		return false;
	g_autoptr(GArray) trampolines = trampoline_find_tables(guest.ram);
	g_assert_cmpuint(trampolines->len, >, 0);
	for (size_t i = 0; i < G_N_ELEMENTS(input.gvas); i++) {
		struct page_walker from_top;
		page_walker_init(&from_top, guest.ram, guest.space.format,
				 (struct page_root){ TRAMPOLINE, X86_PAGING(4 + i % 2) });
		check_translation(&from_top, input.gvas[i]);
		check_translation(&guest.space, input.gvas[i]);
	}
	return linux_image_find_rodata(&x86_64_guest_arch, &guest.space,
				       x86_64_linux_arch.find_image(&guest.space), &(uint64_t){ 0 });
}

void fuzz_write_seeds(const char *directory)
{
	const uint64_t read_only = PTE_NO_EXECUTE | PTE_PRESENT;
	struct input input = {
		{ KERNEL_IMAGE_AREA + (16 << 20), KERNEL_IMAGE_AREA + (18 << 20), KERNEL_MODULE_AREA, -8ULL },
		{
			{ 0, 511, table_gpa(2) | PRESENT_WRITABLE },
			{ 2, 510, table_gpa(3) | PRESENT_WRITABLE },
			{ 2, 511, table_gpa(4) | PRESENT_WRITABLE },
			{ 3, 8, KERNEL_TABLE | PTE_PRESENT | LARGE },
			{ 3, 9, table_gpa(5) | PRESENT_WRITABLE },
			{ 3, 10, MODULE_PAGES | read_only | LARGE },
			{ 4, 0, table_gpa(5) | PRESENT_WRITABLE },
			{ 4, 511, MODULE_PAGES | PRESENT_WRITABLE | LARGE },
			{ 5, 0, table_gpa(6) | read_only },
			{ 5, 1, table_gpa(7) | PRESENT_WRITABLE },
			{ 7, 511, table_gpa(2) | PRESENT_WRITABLE },
		},
	};

	fuzz_add_seed(directory, "four-levels", &input, sizeof(input));
	input.changes[0].entry = table_gpa(7) | PRESENT_WRITABLE;
	fuzz_add_seed(directory, "five-levels", &input, sizeof(input));
}
