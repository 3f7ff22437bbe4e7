#include "guest/linux/modules.h"

#include <elf.h>
#include <inttypes.h>

enum {
	MAX_STRUCT_SIZE = 16384,
	MAX_MEM_TYPES = 16,
	MAX_MODULE_SYMBOLS = 1 << 19,
	MAX_STRTAB = 32 << 20,
	MAX_BYTES_READ = 256 << 20, /* For all modules together. */
	LONGEST_SYMBOL = 512,
	MODULE_STATE_UNFORMED = 3,
};

struct error *module_layout_from_types(struct linux_types *types, struct module_layout *ret)
{
	uint32_t stride = linux_types_size(types, "module_memory"),
		 mem_size = linux_types_size(types, "module.mem");

	*ret = (struct module_layout){
		.size = MIN(linux_types_size(types, "module"), MAX_STRUCT_SIZE),
		.list = linux_types_offset(types, "module.list"),
		.name = linux_types_offset(types, "module.name"),
		.state = linux_types_offset(types, "module.state"),
		.kallsyms = linux_types_offset(types, "module.kallsyms"),
		.mem = linux_types_offset(types, "module.mem|module.core_layout"),
		.mem_count = stride ? MIN(mem_size / stride, MAX_MEM_TYPES) : 1,
		.mem_stride = stride,
		.mem_base = linux_types_offset(types, "module_memory.base|module_layout.base"),
		.mem_size = linux_types_offset(types, "module_memory.size|module_layout.size"),
		.kallsyms_size = MIN(linux_types_size(types, "mod_kallsyms"), MAX_STRUCT_SIZE),
		.symtab = linux_types_offset(types, "mod_kallsyms.symtab"),
		.num_symtab = linux_types_offset(types, "mod_kallsyms.num_symtab"),
		.strtab = linux_types_offset(types, "mod_kallsyms.strtab"),
		.typetab = linux_types_offset(types, "mod_kallsyms.typetab"),
	};
	uint32_t all = ret->list | ret->name | ret->state | ret->kallsyms | ret->mem | ret->mem_base |
		       ret->mem_size | ret->symtab | ret->num_symtab | ret->strtab;
	return all == NO_OFFSET ? error_new("its BTF does not describe modules as kvmprof knows them") : NULL;
}

/* Before Linux 5.2 there was no typetab. The letter took the place of st_info, and in 5.0 and 5.1 of st_size.
 */
static uint8_t type_in_symbol(const struct object_copy *symtab, size_t symbol)
{
	uint8_t in_info = symtab->bytes[symbol + offsetof(Elf64_Sym, st_info)];

	return g_ascii_isalpha(in_info) ? in_info : symtab->bytes[symbol + offsetof(Elf64_Sym, st_size)];
}

static bool read_symbols(struct page_walker *space, const struct module_layout *layout, uint64_t kallsyms_gva,
			 const char *module, struct kallsyms_list *out)
{
	SCOPED(object_copy_deinit)
	struct object_copy kallsyms = { 0 }, symtab = { 0 }, types = { 0 }, names = { 0 };
	uint32_t last_name = 0;

	if (!object_copy_read(space, kallsyms_gva, layout->kallsyms_size, &kallsyms))
		return false;
	uint32_t count = object_copy_u32(&kallsyms, layout->num_symtab);
	if (count > MAX_MODULE_SYMBOLS ||
	    !object_copy_read(space, object_copy_u64(&kallsyms, layout->symtab), count * sizeof(Elf64_Sym),
			      &symtab) ||
	    (layout->typetab != NO_OFFSET &&
	     !object_copy_read(space, object_copy_u64(&kallsyms, layout->typetab), count, &types)))
		return false;
	for (uint32_t i = 0; i < count; i++)
		last_name = MAX(last_name, object_copy_u32(&symtab, i * sizeof(Elf64_Sym) +
									    offsetof(Elf64_Sym, st_name)));
	if (last_name > MAX_STRTAB)
		return false;
	/* strtab's length is not stored, so the read may run off its end. */
	object_copy_read(space, object_copy_u64(&kallsyms, layout->strtab), last_name + LONGEST_SYMBOL,
			 &names);
	for (uint32_t i = 1; i < count; i++) {
		size_t symbol = i * sizeof(Elf64_Sym);
		const char *name = (const char *)names.bytes +
				   object_copy_u32(&symtab, symbol + offsetof(Elf64_Sym, st_name));
		struct kallsyms_entry entry = {
			object_copy_u64(&symtab, symbol + offsetof(Elf64_Sym, st_value)), name, module,
			(char)(types.bytes ? types.bytes[i] : type_in_symbol(&symtab, symbol))
		};
		if (!entry.type || !*name || strnlen(name, LONGEST_SYMBOL) == LONGEST_SYMBOL ||
		    !kallsyms_list_add(out, entry))
			return false;
	}
	return true;
}

static bool add_module(struct page_walker *space, const struct module_layout *layout,
		       const struct object_copy *object, GArray *modules, struct kallsyms_list *symbols)
{
	struct cursor name = object_copy_at(object, layout->name);
	struct linux_module module = { .base = object_copy_u64(object,
							       (uint64_t)layout->mem + layout->mem_base) };
	size_t symbols_before = symbols ? symbols->entries->len : 0;

	memcpy(module.name, name.data, MIN(name.size, MODULE_NAME_SIZE));
	g_strcanon(module.name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.", '?');
	for (uint64_t i = 0; i < layout->mem_count; i++)
		module.size +=
			object_copy_u32(object, layout->mem + i * layout->mem_stride + layout->mem_size);
	if (!*module.name || module.base < space->root.lowest_gva || module.size > 1U << 30)
		return false;
	if (symbols &&
	    !read_symbols(space, layout, object_copy_u64(object, layout->kallsyms), module.name, symbols)) {
		kallsyms_list_truncate(symbols, symbols_before);
		return false;
	}
	g_array_append_val(modules, module);
	return true;
}

struct error *modules_read(struct page_walker *space, const struct module_layout *layout, uint64_t head_gva,
			   GArray *modules, struct kallsyms_list *symbols)
{
	uint64_t previous = head_gva, entry, limit = space->bytes_asked + MAX_BYTES_READ;

	if (!page_walker_read(space, head_gva, &entry, sizeof(entry)))
		return error_new("its list of modules cannot be read");
	/* Each entry points back at the one before it, so the walk cannot loop. */
	for (size_t count = 0; entry != head_gva; count++) {
		SCOPED(object_copy_deinit) struct object_copy module = { 0 };
		if (count == MAX_GUEST_MODULES || space->bytes_asked > limit)
			return error_new("its modules exceed the limit of %d, or of %d MiB of symbols",
					 MAX_GUEST_MODULES, MAX_BYTES_READ >> 20);
		if (!object_copy_read(space, entry - layout->list, layout->size, &module) ||
		    object_copy_u64(&module, (uint64_t)layout->list + sizeof(uint64_t)) != previous ||
		    (object_copy_u32(&module, layout->state) != MODULE_STATE_UNFORMED &&
		     !add_module(space, layout, &module, modules, symbols)))
			return error_new("its list of modules is damaged or not resident after %zu entries",
					 count);
		previous = entry;
		entry = object_copy_u64(&module, layout->list);
	}
	return NULL;
}

bool modules_start_with(const GArray *modules, const GArray *prefix)
{
	if (prefix->len > modules->len)
		return false;
	for (size_t i = 0; i < prefix->len; i++) {
		const struct linux_module *a = &g_array_index(modules, struct linux_module, i),
					  *b = &g_array_index(prefix, struct linux_module, i);
		if (a->base != b->base || a->size != b->size || !g_str_equal(a->name, b->name))
			return false;
	}
	return true;
}

GString *modules_format(const GArray *modules)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < modules->len; i++) {
		const struct linux_module *module = &g_array_index(modules, struct linux_module, i);
		g_string_append_printf(text, "%s %" PRIu64 " 0 - Live 0x%" PRIx64 "\n", module->name,
				       module->size, module->base);
	}
	return text;
}
