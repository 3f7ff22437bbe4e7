/* A kernel's read-only data, with its compressed symbol tables. */
#include "host/symbols/kernel/kallsyms_tables.h"
#include "host/symbols/kernel/kallsyms.h"
#include "host/symbols/kernel/kallsyms_build.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fake_kallsyms.h"

#define TEXT 0xffffffff81000000ULL
#define RODATA (TEXT + 0x100000)

enum {
	COUNT = 1800 /* About the fewest that are taken for a kernel's. */
};

bool fuzz_one(const uint8_t *data, size_t size)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *built = kernel_symbols_create("table");
	SCOPED(kernel_symbols_release) struct kernel_symbols *parsed = kernel_symbols_create("text");
	SCOPED(kallsyms_list_deinit) struct kallsyms_list list;

	kallsyms_list_init(&list);
	if (error_discard(kallsyms_tables_decode(data, size, RODATA, &list)))
		return false;
	/* No name may break its line. */
	error_destroy(kallsyms_parse(g_string_free(kallsyms_list_format(&list), FALSE), parsed));
	g_assert_cmpuint(parsed->strays.count, ==, 0);
	return !error_discard(kallsyms_build(list.entries, NULL, built)) &&
	       kallsyms_list_find(&list, "_stext");
}

void fuzz_write_seeds(const char *directory)
{
	static const struct kallsyms_layout layouts[] = {
		{ 8, 8, .per_cpu = true },
		{ 4, 8, .order_after_markers = true },
		{ 4, 8, .offsets_last = true, .per_cpu = true },
		{ 4, 8, .offsets_last = true },
		{ 4, 4, .offsets_last = true, .from_place = true },
	};
	g_autofree char *long_name = g_strdup_printf("t%0200d", 0);
	struct fake_symbol symbols[COUNT];

	for (uint32_t i = 0; i < COUNT; i++)
		symbols[i] = (struct fake_symbol){ TEXT + 16ULL * i, "T" COMMON_TOKEN };
	symbols[0].name = "T_stext";
	symbols[COUNT - 1].name = long_name;
	for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
		g_autoptr(GByteArray) out = g_byte_array_new();
		fake_kallsyms_put(out, &(struct fake_kallsyms){ layouts[i], TEXT, RODATA, symbols, COUNT });
		fuzz_add_seed(directory, (char[]){ (char)('a' + i), 0 }, out->data, out->len);
	}
}
