#include "host/symbols/kernel/kernel_symbols.h"

#include <string.h>

const char *const well_known_names[WELL_KNOWN_SYMBOLS] = {
	"__sched_text_start", "__sched_text_end", "__lock_text_start", "__lock_text_end", "_entry_trampoline",
};

static void code_region_clear(void *pointer)
{
	struct code_region *region = pointer;
	g_free(region->name);
	symtab_destroy(region->symbols);
}

struct kernel_symbols *kernel_symbols_create(const char *source)
{
	struct kernel_symbols *kernel = g_new0(struct kernel_symbols, 1);

	kernel->source = g_strdup(source);
	kernel->modules = g_array_new(FALSE, FALSE, sizeof(struct code_region));
	g_array_set_clear_func(kernel->modules, code_region_clear);
	return kernel;
}

void kernel_symbols_destroy(struct kernel_symbols *kernel)
{
	if (!kernel)
		return;
	g_free(kernel->source);
	g_free(kernel->release);
	code_region_clear(&kernel->text);
	symtab_destroy(kernel->variables);
	g_array_unref(kernel->modules);
	binary_destroy(kernel->image);
	g_free(kernel);
}

struct code_region *kernel_symbols_add_module(struct kernel_symbols *kernel, const char *name)
{
	struct code_region region = { .name = module_name_from(name) };

	g_array_append_val(kernel->modules, region);
	return kernel_symbols_module(kernel, kernel->modules->len - 1);
}

struct code_region *kernel_symbols_find_module(const struct kernel_symbols *kernel, const char *name)
{
	for (size_t i = 0; i < kernel->modules->len; i++) {
		struct code_region *module = kernel_symbols_module(kernel, i);
		if (module->start_is_base && g_str_equal(module->name, name))
			return module;
	}
	return NULL;
}

void kernel_symbols_pool_tables(struct kernel_symbols *kernel, GHashTable *pool)
{
	symtab_pool_exchange(pool, &kernel->text.symbols);
	symtab_pool_exchange(pool, &kernel->variables);
	for (size_t i = 0; i < kernel->modules->len; i++)
		symtab_pool_exchange(pool, &kernel_symbols_module(kernel, i)->symbols);
}

uint64_t kernel_symbols_anchor(const struct kernel_symbols *kernel, const char *name)
{
	if (!g_strcmp0(name, "_text"))
		return kernel->text_address;
	return g_strcmp0(name, "_stext") ? 0 : kernel->stext_address;
}

bool kernel_symbols_slide(const struct kernel_symbols *moved, const struct kernel_symbols *kernel,
			  uint64_t *ret)
{
	if (moved->text_address && kernel->text_address)
		*ret = moved->text_address - kernel->text_address;
	else if (moved->stext_address && kernel->stext_address)
		*ret = moved->stext_address - kernel->stext_address;
	else
		return false;
	return true;
}

char *module_name_from(const char *spelling)
{
	const char *slash = strrchr(spelling, '/');
	const char *start = slash ? slash + 1 : spelling + (*spelling == '[');
	const char *ending = g_strrstr(start, ".ko");

	return g_strdelimit(g_strndup(start, ending ? (size_t)(ending - start) : strcspn(start, "]")), "-",
			    '_');
}
