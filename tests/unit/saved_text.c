#include "host/machine/saved_text.h"
#include "tests/unit/unit.h"

#define TEXT 0xffffffff81000000
#define MODULE 0xffffffffc0000000

static struct kernel_symbols *kernel_create(uint64_t text_start, uint64_t module_start, const char *build)
{
	struct kernel_symbols *kernel = kernel_symbols_create("");
	struct code_region *module = kernel_symbols_add_module(kernel, "driver");

	kernel->text = (struct code_region){ .start = text_start,
					     .size = 1 << 24,
					     .build_id = build_id_make(build, strlen(build)) };
	module->start = module_start;
	module->size = 1 << 16;
	module->start_is_base = true;
	return kernel;
}

/* Returns whether the note was whole. */
static bool load(struct saved_text *saved, const struct kernel_symbols *kernel, size_t cut)
{
	SCOPED(note_release) struct note *note = saved_text_note(30);

	saved_text_note_add(note, MODULE + 0x1000, (const uint8_t *)"wxyz", 4);
	saved_text_note_add(note, TEXT + 0x400000, (const uint8_t *)"abcd", 4);
	struct cursor cur = cursor_make(note->payload->data, note->payload->len - cut, false);
	saved_text_load(saved, kernel, &cur);
	return !cur.overrun;
}

TEST(code_is_lent_from_an_address_to_the_end_of_its_function)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_create(TEXT, MODULE, "one");
	SCOPED(saved_text_deinit) struct saved_text saved = { 0 };

	assert_true(load(&saved, kernel, 0));
	struct cursor code = saved_text_at(&saved, kernel, NULL, TEXT + 0x400001);
	assert_int_equal(code.size, 3);
	assert_memory_equal(code.data, "bcd", 3);
	assert_int_equal(saved_text_at(&saved, kernel, NULL, TEXT + 0x400004).size, 0);
	assert_int_equal(saved_text_at(&saved, kernel, NULL, TEXT + 0x3fffff).size, 0);
}

/* A guest can reboot or reload a module while it is recorded, and other code then has the same addresses. */
TEST(saved_code_serves_an_earlier_kernel_only_where_its_region_is_the_same)
{
	SCOPED(kernel_symbols_release)
	struct kernel_symbols *last = kernel_create(TEXT, MODULE, "one"),
			      *moved = kernel_create(TEXT + 0x200000, MODULE, "one"),
			      *rebuilt = kernel_create(TEXT, MODULE, "two"),
			      *reloaded = kernel_create(TEXT, MODULE + 0x1000, "one");
	SCOPED(saved_text_deinit) struct saved_text saved = { 0 };

	load(&saved, last, 0);
	assert_int_equal(saved_text_at(&saved, moved, NULL, TEXT + 0x400000).size, 0);
	assert_int_equal(saved_text_at(&saved, rebuilt, NULL, TEXT + 0x400000).size, 0);
	assert_int_equal(saved_text_at(&saved, reloaded, NULL, TEXT + 0x400000).size, 4);
	assert_int_equal(saved_text_at(&saved, reloaded, "driver", MODULE + 0x1000).size, 0);
	assert_int_equal(saved_text_at(&saved, last, "driver", MODULE + 0x1000).size, 4);
}

TEST(a_function_that_is_cut_short_is_dropped)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_create(TEXT, MODULE, "one");
	SCOPED(saved_text_deinit) struct saved_text saved = { 0 };

	for (size_t cut = 1; cut < 16; cut++) {
		assert_false(load(&saved, kernel, cut));
		assert_int_equal(saved_text_at(&saved, kernel, NULL, TEXT + 0x400000).size, 0);
	}
}

RUN_TESTS(cmocka_unit_test(code_is_lent_from_an_address_to_the_end_of_its_function),
	  cmocka_unit_test(saved_code_serves_an_earlier_kernel_only_where_its_region_is_the_same),
	  cmocka_unit_test(a_function_that_is_cut_short_is_dropped))
