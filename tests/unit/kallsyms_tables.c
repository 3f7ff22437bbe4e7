/* The layouts that no Debian 12 kernel has, built here from their description. tests/kvm covers the real
 * ones. */
#include "host/symbols/kernel/kallsyms_tables.h"
#include "host/symbols/kernel/kernel_files.h"
#include "tests/unit/fake_kallsyms.h"
#include "tests/unit/unit.h"

#define TEXT 0xffffffff9a000000ULL
#define RODATA (TEXT + 0x1000000)

enum {
	COUNT = 3001
};

static uint64_t address_of(const struct kallsyms_layout *layout, uint32_t index)
{
	return layout->per_cpu && index < 2 ? 8ULL * index : TEXT + 48ULL * index;
}

static char *name_of(bool long_name, uint32_t index)
{
	return g_strdup_printf("T" COMMON_TOKEN "%0*u", long_name && index == 700 ? 300 : 1, index);
}

static GByteArray *build(const struct kallsyms_layout *layout, bool long_name)
{
	g_autoptr(GRand) noise = g_rand_new_with_seed(7);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	struct fake_symbol symbols[COUNT];
	GByteArray *out = g_byte_array_new();

	for (uint32_t i = 0; i < COUNT; i++) {
		g_ptr_array_add(names, name_of(long_name, i));
		symbols[i] = (struct fake_symbol){ address_of(layout, i), names->pdata[i] };
	}
	for (int i = 0; i < 5000; i++)
		bytes_put_u32(out, g_rand_int(noise));
	for (int digit = '0'; digit <= '9'; digit++) /* Other tables list the digits too. */
		bytes_put_u16(out, (uint16_t)digit);
	fake_kallsyms_put(out, &(struct fake_kallsyms){ *layout, TEXT, RODATA, symbols, COUNT });
	for (int i = 0; i < 5000; i++)
		bytes_put_u32(out, g_rand_int(noise));
	return out;
}

static void assert_decodes(const struct kallsyms_layout *layout, bool long_name)
{
	g_autoptr(GByteArray) data = build(layout, long_name);
	SCOPED(kallsyms_list_deinit) struct kallsyms_list list;

	kallsyms_list_init(&list);
	assert_null(kallsyms_tables_decode(data->data, data->len, RODATA, &list));
	assert_int_equal(list.entries->len, COUNT);
	for (uint32_t i = 0; i < COUNT; i++) {
		const struct kallsyms_entry *entry = kallsyms_list_at(&list, i);
		g_autofree char *name = name_of(long_name, i);
		assert_int_equal(entry->address, address_of(layout, i));
		assert_int_equal(entry->type, name[0]);
		assert_string_equal(entry->name, name + 1);
		assert_null(entry->module);
	}
}

TEST(linux_4_19_has_wide_markers)
{
	assert_decodes(&(struct kallsyms_layout){ 8, 8, .per_cpu = true }, false);
}

TEST(linux_4_20_to_6_1_has_narrow_markers)
{
	assert_decodes(&(struct kallsyms_layout){ 4, 8, .per_cpu = true }, false);
	assert_decodes(&(struct kallsyms_layout){ 4, 8 }, true);
}

TEST(linux_6_2_puts_the_order_before_the_tokens)
{
	assert_decodes(&(struct kallsyms_layout){ 4, 8, .per_cpu = true, .order_after_markers = true }, true);
}

TEST(linux_6_4_puts_the_offsets_last_and_6_15_drops_per_cpu_addresses)
{
	assert_decodes(&(struct kallsyms_layout){ 4, 8, .offsets_last = true, .per_cpu = true }, false);
	assert_decodes(&(struct kallsyms_layout){ 4, 8, .offsets_last = true }, false);
}

TEST(linux_7_0_counts_each_offset_from_its_place)
{
	assert_decodes(&(struct kallsyms_layout){ 4, 4, .offsets_last = true, .from_place = true }, false);
}

/* A page that is not resident reads as zeros. */
TEST(a_hole_in_the_tables_gives_no_symbols_rather_than_wrong_ones)
{
	const struct kallsyms_layout layout = { 4, 8, .offsets_last = true, .per_cpu = true };
	g_autoptr(GByteArray) whole = build(&layout, false);

	for (size_t hole = 20480; hole + 4096 < whole->len - 20000; hole += 4096) {
		g_autofree uint8_t *data = g_memdup2(whole->data, whole->len);
		SCOPED(kallsyms_list_deinit) struct kallsyms_list list;
		kallsyms_list_init(&list);
		memset(data + hole, 0, 4096);
		assert_true(error_discard(kallsyms_tables_decode(data, whole->len, RODATA, &list)));
	}
}

TEST(a_lookup_finds_the_first_whole_name_in_the_kernel_proper)
{
	static const struct kallsyms_entry entries[] = {
		{ 1, "modules", "net", 'd' },
		{ 2, "modules_list", NULL, 'd' },
		{ 3, "modules", NULL, 'd' },
		{ 4, "modules", NULL, 'd' },
	};
	SCOPED(kallsyms_list_deinit) struct kallsyms_list list;

	kallsyms_list_init(&list);
	for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
		assert_true(kallsyms_list_add(&list, entries[i]));
	assert_int_equal(kallsyms_list_find(&list, "modules"), 3);
	assert_int_equal(kallsyms_list_find(&list, "module"), 0);
}

static void keep_warning(void *context, const char *message)
{
	g_string_append(context, message);
}

/* Each of the three texts is followed by the next, and not by a NUL. */
TEST(files_in_memory_are_read_to_their_size)
{
	static const char all[] = "ffffffff81000000 T _stext\n$ exit\nffffffffc0000010 t send\t[net]"
				  "net 4096 0 - Live 0xffffffffc0000000"
				  "Linux version 6.1.0-9"
				  "beyond";
	const char *list = strstr(all, "net 4096"), *banner = strstr(all, "Linux");
	g_autoptr(GBytes) kallsyms = g_bytes_new_static(all, (size_t)(list - all));
	g_autoptr(GBytes) modules = g_bytes_new_static(list, (size_t)(banner - list));
	g_autoptr(GBytes) version = g_bytes_new_static(banner, strlen(banner) - strlen("beyond"));
	g_autoptr(GString) warned = g_string_new(NULL);
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = NULL;

	assert_null(kernel_files_parse_running("agent:", (GBytes *[]){ kallsyms, modules, version, NULL },
					       &(struct warnings){ keep_warning, warned }, &kernel));
	assert_string_equal(warned->str,
			    "agent:/proc/kallsyms: line 2 is not part of the list, and is skipped");
	assert_string_equal(kernel->release, "6.1.0-9");
	assert_int_equal(kernel->stext_address, 0xffffffff81000000);
	assert_int_equal(kernel->modules->len, 1);
	assert_int_equal(kernel_symbols_module(kernel, 0)->size, 4096);
	assert_non_null(kernel_symbols_module(kernel, 0)->symbols);
}

RUN_TESTS(cmocka_unit_test(files_in_memory_are_read_to_their_size),
	  cmocka_unit_test(a_lookup_finds_the_first_whole_name_in_the_kernel_proper),
	  cmocka_unit_test(linux_4_19_has_wide_markers),
	  cmocka_unit_test(linux_4_20_to_6_1_has_narrow_markers),
	  cmocka_unit_test(linux_6_2_puts_the_order_before_the_tokens),
	  cmocka_unit_test(linux_6_4_puts_the_offsets_last_and_6_15_drops_per_cpu_addresses),
	  cmocka_unit_test(linux_7_0_counts_each_offset_from_its_place),
	  cmocka_unit_test(a_hole_in_the_tables_gives_no_symbols_rather_than_wrong_ones))
