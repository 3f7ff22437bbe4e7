/* Hostile guests' kernels and modules. */
#include "guest/linux/linux_arch.h"
#include "guest/linux/linux_guest.h"
#include "tests/unit/fake_guest.h"

#include <elf.h>
#include <string.h>

struct fake_module {
	uint64_t state, next, previous;
	char name[56];
	uint64_t base, size, kallsyms;
	uint64_t symtab, num_symtab, strtab, typetab;
	Elf64_Sym symbols[2];
	char names[32], types[8];
};

#define AT(field) offsetof(struct fake_module, field)

static const struct module_layout layout = {
	.size = sizeof(struct fake_module),
	.list = AT(next),
	.name = AT(name),
	.state = AT(state),
	.kallsyms = AT(kallsyms),
	.mem = AT(base),
	.mem_count = 1,
	.mem_size = 8,
	.kallsyms_size = 32,
	.symtab = 0,
	.num_symtab = 8,
	.strtab = 16,
	.typetab = 24,
};

struct fake {
	struct fake_guest guest;
	struct fake_module *modules; /* The first is only the list's head. */
	GArray *list;
	struct kallsyms_list symbols;
};

static uint64_t gva_of(size_t module, size_t offset)
{
	return KERNEL_MODULE_AREA + module * sizeof(struct fake_module) + offset;
}

static int set_up(void **state)
{
	struct fake *fake = *state = g_new0(struct fake, 1);

	fake_guest_init(&fake->guest);
	fake->modules = (struct fake_module *)(fake->guest.memory + MODULE_PAGES);
	for (size_t i = 0; i < 3; i++) {
		fake->modules[i] = (struct fake_module){
			0,
			gva_of((i + 1) % 3, AT(next)),
			gva_of((i + 2) % 3, AT(next)),
			{ (char)('a' + i) },
			KERNEL_MODULE_AREA + 0x10000 * i,
			4096,
			gva_of(i, AT(symtab)),
			gva_of(i, AT(symbols)),
			2,
			gva_of(i, AT(names)),
			gva_of(i, AT(types)),
			{ { 0 }, { .st_name = 1, .st_value = KERNEL_MODULE_AREA + 0x10000 * i } },
			"\0work",
			"Ut",
		};
	}
	fake->list = g_array_new(FALSE, FALSE, sizeof(struct linux_module));
	kallsyms_list_init(&fake->symbols);
	return 0;
}

static int tear_down(void **state)
{
	struct fake *fake = *state;

	fake_guest_deinit(&fake->guest);
	g_array_unref(fake->list);
	kallsyms_list_deinit(&fake->symbols);
	g_free(fake);
	return 0;
}

static bool walk_fails(struct fake *fake)
{
	return error_discard(
		modules_read(&fake->guest.space, &layout, gva_of(0, AT(next)), fake->list, &fake->symbols));
}

TEST(an_absent_page_is_not_faulted_in)
{
	const struct fake *fake = *state;
	uint8_t bytes[3 * GUEST_PAGE], resident[3];

	fake->guest.memory[0x801000] = 42;
	assert_false(guest_ram_read(fake->guest.ram, 0x800000, bytes, sizeof(bytes)));
	assert_int_equal(bytes[GUEST_PAGE], 42);
	assert_int_equal(mincore(fake->guest.memory + 0x800000, sizeof(bytes), resident), 0);
	assert_memory_equal(resident, "\0\1\0", 3);
	assert_false(guest_ram_read(fake->guest.ram, RAM_SIZE - 4, bytes, 8));
}

TEST(names_cannot_start_a_line_or_steer_a_terminal)
{
	struct fake *fake = *state;

	g_stpcpy(fake->modules[1].name, "b\n\033 x]");
	g_stpcpy(fake->modules[2].names + 1, "a b\nffff T\033c");
	assert_false(walk_fails(fake));
	g_autoptr(GString) text = kallsyms_list_format(&fake->symbols);
	assert_string_equal(text->str,
			    "ffffffffc0010000 t work\t[b???x?]\nffffffffc0020000 t a?b?ffff?T?c\t[c]\n");
}

TEST(a_list_that_loops_ends_with_what_came_before)
{
	struct fake *fake = *state;

	fake->modules[2].next = gva_of(1, AT(next));
	assert_true(walk_fails(fake));
	g_autoptr(GString) text = modules_format(fake->list);
	assert_string_equal(text->str,
			    "b 4096 0 - Live 0xffffffffc0010000\nc 4096 0 - Live 0xffffffffc0020000\n");
}

TEST(huge_counts_are_refused_unread)
{
	struct fake *fake = *state;

	fake->modules[1].num_symtab = UINT32_MAX;
	assert_true(walk_fails(fake));
	fake->modules[1].num_symtab = 2;
	fake->modules[1].symbols[1].st_name = UINT32_MAX;
	assert_true(walk_fails(fake));
	assert_int_equal(fake->symbols.entries->len, 0);
	assert_in_range(fake->guest.ram->bytes_read, 1, 1 << 16);
}

TEST(symbols_that_are_not_resident_count_towards_the_limit)
{
	struct fake *fake = *state;
	const size_t count = 20;

	for (size_t i = 1; i <= count; i++) {
		fake->modules[i] = fake->modules[1];
		fake->modules[i].next = gva_of((i + 1) % (count + 1), AT(next));
		fake->modules[i].previous = gva_of(i - 1, AT(next));
	}
	assert_false(walk_fails(fake));
	fake->modules[1].symbols[0].st_name = 32 << 20;
	assert_true(walk_fails(fake));
}

static void assert_open_fails(const struct fake *fake, const char *reason)
{
	struct linux_guest *guest = NULL;
	SCOPED(error_release) struct error *err = linux_guest_open(fake->guest.ram, NULL, &guest);

	assert_non_null(err);
	assert_non_null(strstr(error_message(err), reason));
}

TEST(trampolines_that_lead_to_two_kernels_give_neither)
{
	struct fake *fake = *state;
	const uint64_t other_table = KERNEL_TABLE + (4 << 20);

	set_entry(&fake->guest, TRAMPOLINE - GUEST_PAGE, 511, KERNEL_TABLE);
	assert_open_fails(fake, "it has no kallsyms tables");
	set_entry(&fake->guest, TRAMPOLINE - GUEST_PAGE, 511, other_table);
	set_entry(&fake->guest, other_table, 510, other_table + GUEST_PAGE);
	set_entry(&fake->guest, other_table, 511, other_table + 2UL * GUEST_PAGE);
	assert_open_fails(fake, "two boots");
}

/* The walker joins pages that follow one another in RAM into one read. */
TEST(a_read_follows_scattered_pages_and_is_zeros_from_a_hole_on)
{
	struct fake *fake = *state;
	const uint64_t small_pages = 0x300000, frames[] = { 0x803000, 0x804000, 0x801000, 0, 0x802000 };
	uint8_t bytes[G_N_ELEMENTS(frames)][GUEST_PAGE];

	set_entry(&fake->guest, KERNEL_TABLE + GUEST_PAGE, 0, small_pages);
	for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
		if (frames[i])
			set_entry(&fake->guest, small_pages, i, frames[i]);
		memset(fake->guest.memory + frames[i], 'a' + (int)i, GUEST_PAGE);
	}
	assert_true(page_walker_read(&fake->guest.space, KERNEL_IMAGE_AREA, bytes, 3UL * GUEST_PAGE));
	assert_false(page_walker_read(&fake->guest.space, KERNEL_IMAGE_AREA, bytes, sizeof(bytes)));
	for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
		assert_int_equal(bytes[i][0], "abc\0"[i]);
		assert_int_equal(bytes[i][GUEST_PAGE - 1], "abc\0"[i]);
	}
}

/* A guest's programs can fill most of its memory with lookalikes, but not its first MiB. */
TEST(a_forged_kernel_above_the_first_mib_is_never_found)
{
	struct fake *fake = *state;

	g_stpcpy((char *)fake->guest.memory + 0x200000,
		 "OSRELEASE=6.1.0-forged\nSYMBOL(init_top_pgt)=ffffffff81000000\n");
	set_entry(&fake->guest, 0x201000, 511, KERNEL_TABLE);
	memset(fake->guest.memory + TRAMPOLINE, 0, GUEST_PAGE);
	assert_false(fake_guest_find_kernel(&fake->guest, TRAMPOLINE));
	assert_open_fails(fake, "no x86-64 Linux kernel was found");
}

TEST(a_read_only_page_in_a_gap_of_the_image_is_not_its_rodata)
{
	struct fake *fake = *state;
	const uint64_t no_execute = 1ULL << 63, read_only = 0x61, small_pages = 0x300000,
		       image_table = KERNEL_TABLE + GUEST_PAGE;
	uint64_t *large = (uint64_t *)(fake->guest.memory + image_table), gva = 0;

	large[8] = 0x1200000 | read_only | LARGE;
	set_entry(&fake->guest, image_table, 9, small_pages);
	((uint64_t *)(fake->guest.memory + small_pages))[5] = 0x1405000 | read_only | no_execute;
	large[10] = 0x1600000 | read_only | LARGE | no_execute;
	large[11] = 0x1800000 | PRESENT_WRITABLE | LARGE | no_execute;
	assert_int_equal(linux_image_find_rodata(&x86_64_guest_arch, &fake->guest.space,
						 x86_64_linux_arch.find_image(&fake->guest.space), &gva),
			 2 << 20);
	assert_int_equal(gva, KERNEL_IMAGE_AREA + (20 << 20));
}

#define WITH_GUEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(WITH_GUEST(an_absent_page_is_not_faulted_in),
	  WITH_GUEST(names_cannot_start_a_line_or_steer_a_terminal),
	  WITH_GUEST(a_list_that_loops_ends_with_what_came_before),
	  WITH_GUEST(trampolines_that_lead_to_two_kernels_give_neither),
	  WITH_GUEST(a_read_follows_scattered_pages_and_is_zeros_from_a_hole_on),
	  WITH_GUEST(huge_counts_are_refused_unread),
	  WITH_GUEST(symbols_that_are_not_resident_count_towards_the_limit),
	  WITH_GUEST(a_read_only_page_in_a_gap_of_the_image_is_not_its_rodata),
	  WITH_GUEST(a_forged_kernel_above_the_first_mib_is_never_found))
