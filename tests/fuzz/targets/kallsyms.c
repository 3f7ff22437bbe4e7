/* /proc/modules, a form feed, and /proc/kallsyms. */
#include "host/symbols/kernel/kallsyms.h"
#include "tests/fuzz/fuzz.h"

/* A recording stores what was read, so that must decode again. */
static void check_stored_form(const struct symtab *table)
{
	g_autoptr(GBytes) stored = symtab_encode(table, 0);
	SCOPED(symtab_release) struct symtab *decoded = NULL;

	g_assert_null(symtab_decode(g_bytes_get_data(stored, NULL), g_bytes_get_size(stored), &decoded));
	g_assert_cmpuint(symtab_count(decoded), ==, symtab_count(table));
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	const uint8_t *feed = memchr(data, '\f', size), *symbols = feed ? feed + 1 : data;
	SCOPED(fd_release) int modules_fd = fuzz_file(data, (size_t)(symbols - data));
	SCOPED(fd_release) int symbols_fd = fuzz_file(symbols, size - (size_t)(symbols - data));
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create("input");
	bool has_modules = !error_discard(kallsyms_read_modules(modules_fd, kernel));

	if (error_discard(kallsyms_read(symbols_fd, kernel)))
		return false;
	check_stored_form(kernel->text.symbols);
	if (kernel->modules->len)
		check_stored_form(kernel_symbols_module(kernel, kernel->modules->len - 1)->symbols);
	return has_modules;
}
