/* The thunks that a guest's kernel has no symbols for. */
#include "host/machine/ksymbols.h"
#include "tests/unit/fake_kernel.h"

#define PAGE(number) (KERNEL_MODULE_AREA + (uint64_t)(number)*GUEST_PAGE)

enum {
	THUNKS = 1,
	PADDED_FUNCTION,
	ONLY_TRAPS,
	UNSAMPLED_THUNKS,
	UNMAPPED = 600,
};

static void write_page(struct fake_guest *guest, size_t number, size_t offset, const char *code)
{
	uint8_t *page = memset(guest->memory + MODULE_PAGES + number * GUEST_PAGE, 0xcc, GUEST_PAGE);

	memcpy(page + offset, code, strnlen(code, GUEST_PAGE));
}

static void read_symbols(struct linux_guest *running)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = NULL;

	assert_null(linux_guest_symbols(running, &no_warnings, &kernel, NULL));
}

/* The fake kernel's BPF program comes first. */
static void assert_thunk_pages(struct linux_guest *running, unsigned count)
{
	g_autoptr(GArray) programs = linux_guest_programs(running);
	const struct guest_program *last = &g_array_index(programs, struct guest_program, programs->len - 1);

	assert_int_equal(programs->len, 1 + count);
	if (!count)
		return;
	assert_string_equal(last->name, "__x86_indirect_its_thunk");
	assert_int_equal(last->start, PAGE(THUNKS));
	assert_int_equal(last->end, PAGE(THUNKS + 1));
}

TEST(a_sampled_page_of_thunks_is_named_until_the_modules_change_and_no_other_page_is)
{
	SCOPED(fake_guest_deinit) struct fake_guest guest;
	SCOPED(linux_guest_release) struct linux_guest *running = NULL;
	struct fake_kernel kernel = fake_kernel_make();

	fake_kernel_init_guest(&guest);
	fake_kernel_lay_out(&guest, &kernel);
	write_page(&guest, THUNKS, 32, "\x41\xff\xe3");
	write_page(&guest, PADDED_FUNCTION, 16, "\x90");
	memcpy(guest.memory + MODULE_PAGES + (size_t)PADDED_FUNCTION * GUEST_PAGE + 32, "\xff\xe0\xcc", 4);
	write_page(&guest, ONLY_TRAPS, 0, "");
	write_page(&guest, UNSAMPLED_THUNKS, 32, "\xff\xe0");
	assert_null(linux_guest_open(guest.ram, NULL, &running));
	read_symbols(running);
	assert_thunk_pages(running, 0);

	const uint64_t pages[] = { THUNKS, PADDED_FUNCTION, ONLY_TRAPS, UNMAPPED, THUNKS };
	for (size_t i = 0; i < G_N_ELEMENTS(pages); i++)
		linux_guest_add_sample(running, PAGE(pages[i]) + 32 + 64 * i);
	assert_thunk_pages(running, 1);
	assert_thunk_pages(running, 1);

	read_symbols(running);
	assert_thunk_pages(running, 0);
	linux_guest_add_sample(running, PAGE(THUNKS) + 32);
	assert_thunk_pages(running, 1);
}

RUN_TESTS(cmocka_unit_test(a_sampled_page_of_thunks_is_named_until_the_modules_change_and_no_other_page_is))
