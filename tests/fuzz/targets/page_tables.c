/* A guest's page tables, as a list of entries to set in a few pages that are otherwise empty. */
#include "guest/linux/image.h"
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

/* The walk that caches its tables must agree with the one that does not. */
static void check_translation(struct fake_guest *guest, uint64_t gva)
{
	struct translation page = page_walker_translate(&guest->space, gva);
	uint8_t bytes[2 * GUEST_PAGE];
	uint64_t gpa;

	g_assert_cmpuint(page.size, >, 0);
	if (gva >= KERNEL_IMAGE_AREA) {
		g_assert_true(paging_translate(guest->ram, guest->space.table_gpa, 3, gva, &gpa) ==
			      page.present);
		g_assert_true(!page.present || gpa == page.gpa);
	}
	page_walker_read(&guest->space, gva, bytes, sizeof(bytes));
	paging_translate(guest->ram, TRAMPOLINE, kernel_space_levels(&guest->space, gva), gva, &gpa);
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
	if (!kernel_space_find(guest.ram, &(uint64_t){ table_gpa(1) }, &guest.space))
		return false;
	g_assert_true(kernel_space_is_likely(guest.ram) && kernel_space_refresh(&guest.space));
	for (size_t i = 0; i < G_N_ELEMENTS(input.gvas); i++)
		check_translation(&guest, input.gvas[i]);
	return linux_image_find_rodata(&guest.space, &(uint64_t){ 0 });
}

void fuzz_write_seeds(const char *directory)
{
	const uint64_t constants = 1ULL << 63 | PAGE_IS_PRESENT;
	struct input input = {
		{ KERNEL_IMAGE_AREA + (16 << 20), KERNEL_IMAGE_AREA + (18 << 20), KERNEL_MODULE_AREA, -8ULL },
		{
			{ 0, 511, table_gpa(2) | PRESENT_WRITABLE },
			{ 2, 510, table_gpa(3) | PRESENT_WRITABLE },
			{ 2, 511, table_gpa(4) | PRESENT_WRITABLE },
			{ 3, 8, KERNEL_TABLE | PAGE_IS_PRESENT | LARGE },
			{ 3, 9, table_gpa(5) | PRESENT_WRITABLE },
			{ 3, 10, MODULE_PAGES | constants | LARGE },
			{ 4, 0, table_gpa(5) | PRESENT_WRITABLE },
			{ 4, 511, MODULE_PAGES | PRESENT_WRITABLE | LARGE },
			{ 5, 0, table_gpa(6) | constants },
			{ 5, 1, table_gpa(7) | PRESENT_WRITABLE },
			{ 7, 511, table_gpa(2) | PRESENT_WRITABLE },
		},
	};

	fuzz_add_seed(directory, "four-levels", &input, sizeof(input));
	input.changes[0].entry = table_gpa(7) | PRESENT_WRITABLE;
	fuzz_add_seed(directory, "five-levels", &input, sizeof(input));
}
