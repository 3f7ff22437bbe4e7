#include "host/symbols/kernel_symbols.h"

#include "host/symbols/elf_symbols.h"

#include <string.h>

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

uint64_t kernel_symbols_anchor(const struct kernel_symbols *kernel, const char *name)
{
	if (!g_strcmp0(name, "_text"))
		return kernel->text_address;
	return g_strcmp0(name, "_stext") ? 0 : kernel->stext_address;
}

struct error *kernel_symbols_use_image(struct kernel_symbols *kernel, struct binary *image)
{
	const struct elf_file *file = image->debug ? image->debug : image->file;
	struct code_region *text = &kernel->text;
	uint64_t running_text = kernel->text_address, running_stext = kernel->stext_address;

	binary_destroy(kernel->image);
	kernel->image = image;
	if (image->stripped)
		return error_new("it has no symbol table: use the vmlinux of the kernel's debug package");
	if (build_id_contradicts(&text->build_id, &file->build_id))
		return error_new("its build id is %s, but that of the running kernel is %s",
				 build_id_format(&file->build_id).hex, build_id_format(&text->build_id).hex);
	uint64_t linked_text = elf_symbol_value(file, "_text"),
		 linked_stext = elf_symbol_value(file, "_stext");
	uint64_t start = linked_text ? linked_text : linked_stext, end = elf_symbol_value(file, "_etext");
	if (!start)
		return error_new("it is not a Linux kernel: it has neither _text nor _stext");

	/* If kallsyms was read first, it has said where this boot put the image. */
	uint64_t slide = running_stext && linked_stext ? running_stext - linked_stext
			 : running_text && linked_text ? running_text - linked_text
						       : 0;
	symtab_destroy(text->symbols);
	*text = (struct code_region){
		.start = start + slide,
		.size = end > start ? end - start : -(start + slide) - 1,
		.build_id = file->build_id,
		.symbols = symtab_share(image->symbols),
		.origin = start,
	};
	kernel->text_address = linked_text ? linked_text + slide : 0;
	kernel->stext_address = linked_stext ? linked_stext + slide : 0;
	return NULL;
}

char *module_name_from(const char *spelling)
{
	const char *slash = strrchr(spelling, '/');
	const char *start = slash ? slash + 1 : spelling + (*spelling == '[');
	const char *ending = g_strrstr(start, ".ko");

	return g_strdelimit(g_strndup(start, ending ? (size_t)(ending - start) : strcspn(start, "]")), "-",
			    '_');
}
