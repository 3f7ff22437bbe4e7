#include "guest/linux/modules.h"

#include "host/base/cursor.h"
#include "host/symbols/kernel/kallsyms_tables.h"

#include <elf.h>
#include <inttypes.h>

enum {
	MAX_MODULES = 4096,
	MAX_STRUCT_SIZE = 16384,
	MAX_AREAS = 16,
	MAX_MODULE_SYMBOLS = 1 << 19,
	MAX_STRTAB = 32 << 20,
	MAX_BYTES_READ = 256 << 20, /* For all modules together. */
	MAX_TEXT_SIZE = 120 << 20,
	NAME_SIZE = 56,
	LONGEST_SYMBOL = 512,
	STATE_UNFORMED = 3,
};

/* From Linux 6.4 a module has an array of areas; before, one. */
struct error *module_layout_from_types(const struct btf *types, struct module_layout *ret)
{
	uint32_t stride = linux_types_size(types, "module_memory"),
		 areas_size = linux_types_size(types, "module.mem");

	*ret = (struct module_layout){
		.size = MIN(linux_types_size(types, "module"), MAX_STRUCT_SIZE),
		.list = linux_types_offset(types, "module.list"),
		.name = linux_types_offset(types, "module.name"),
		.state = linux_types_offset(types, "module.state"),
		.kallsyms = linux_types_offset(types, "module.kallsyms"),
		.areas = linux_types_offset(types, "module.mem|module.core_layout"),
		.area_count = stride ? MIN(areas_size / stride, MAX_AREAS) : 1,
		.area_stride = stride,
		.area_base = linux_types_offset(types, "module_memory.base|module_layout.base"),
		.area_size = linux_types_offset(types, "module_memory.size|module_layout.size"),
		.kallsyms_size = MIN(linux_types_size(types, "mod_kallsyms"), MAX_STRUCT_SIZE),
		.symtab = linux_types_offset(types, "mod_kallsyms.symtab"),
		.symbol_count = linux_types_offset(types, "mod_kallsyms.num_symtab"),
		.strtab = linux_types_offset(types, "mod_kallsyms.strtab"),
		.typetab = linux_types_offset(types, "mod_kallsyms.typetab"),
	};
	uint32_t all = ret->list | ret->name | ret->state | ret->kallsyms | ret->areas | ret->area_base |
		       ret->area_size | ret->symtab | ret->symbol_count | ret->strtab | ret->typetab;
	return all == NO_OFFSET ? error_new("its BTF does not describe modules as kvmprof knows them") : NULL;
}

/* The bytes of a structure. A field that lies outside it reads as 0. */
struct object {
	uint8_t *bytes;
	size_t size;
};

static void object_deinit(struct object *object)
{
	g_free(object->bytes);
}

static bool object_read(struct kernel_space *space, uint64_t gva, size_t size, struct object *ret)
{
	*ret = (struct object){ g_malloc0(size + 1), size };
	return kernel_space_read(space, gva, ret->bytes, size);
}

static struct cursor field(const struct object *object, uint64_t offset)
{
	return offset < object->size ? cursor_make(object->bytes + offset, object->size - offset, false)
				     : cursor_make("", 0, false);
}

static uint64_t pointer_in(const struct object *object, uint64_t offset)
{
	struct cursor cur = field(object, offset);
	return cursor_u64(&cur);
}

static uint32_t number_in(const struct object *object, uint64_t offset)
{
	struct cursor cur = field(object, offset);
	return cursor_u32(&cur);
}

static bool read_symbols(struct kernel_space *space, const struct module_layout *layout,
			 uint64_t kallsyms_gva, const char *module, GString *out)
{
	SCOPED(object_deinit) struct object kallsyms = { 0 }, symtab = { 0 }, types = { 0 }, names = { 0 };
	uint32_t last_name = 0;

	if (!object_read(space, kallsyms_gva, layout->kallsyms_size, &kallsyms))
		return false;
	uint32_t count = number_in(&kallsyms, layout->symbol_count);
	if (count > MAX_MODULE_SYMBOLS ||
	    !object_read(space, pointer_in(&kallsyms, layout->symtab), count * sizeof(Elf64_Sym), &symtab) ||
	    !object_read(space, pointer_in(&kallsyms, layout->typetab), count, &types))
		return false;
	for (uint32_t i = 0; i < count; i++)
		last_name = MAX(last_name,
				number_in(&symtab, i * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_name)));
	if (last_name > MAX_STRTAB)
		return false;
	/* The table's length is not stored, so the read may run off its end. */
	object_read(space, pointer_in(&kallsyms, layout->strtab), last_name + LONGEST_SYMBOL, &names);
	for (uint32_t i = 1; i < count; i++) {
		size_t symbol = i * sizeof(Elf64_Sym);
		const char *name =
			(const char *)names.bytes + number_in(&symtab, symbol + offsetof(Elf64_Sym, st_name));
		if (!types.bytes[i] || !*name || strnlen(name, LONGEST_SYMBOL) == LONGEST_SYMBOL ||
		    out->len > MAX_TEXT_SIZE)
			return false;
		kallsyms_text_append(out, pointer_in(&symtab, symbol + offsetof(Elf64_Sym, st_value)),
				     (char)types.bytes[i], name, module);
	}
	return true;
}

static bool add_module(struct kernel_space *space, const struct module_layout *layout,
		       const struct object *module, GString *list, GString *symbols)
{
	struct cursor name_field = field(module, layout->name);
	g_autofree char *name = g_strndup((const char *)name_field.data, MIN(name_field.size, NAME_SIZE));
	uint64_t base = pointer_in(module, (uint64_t)layout->areas + layout->area_base), size = 0;
	size_t symbols_before = symbols ? symbols->len : 0;

	g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.", '?');
	for (uint64_t i = 0; i < layout->area_count; i++)
		size += number_in(module, layout->areas + i * layout->area_stride + layout->area_size);
	if (!*name || base < KERNEL_IMAGE_AREA || size > 1U << 30)
		return false;
	if (symbols && !read_symbols(space, layout, pointer_in(module, layout->kallsyms), name, symbols)) {
		g_string_truncate(symbols, symbols_before);
		return false;
	}
	g_string_append_printf(list, "%s %" PRIu64 " 0 - Live 0x%" PRIx64 "\n", name, size, base);
	return true;
}

struct error *modules_read(struct kernel_space *space, const struct module_layout *layout, uint64_t head_gva,
			   GString *list, GString *symbols)
{
	uint64_t previous = head_gva, entry, budget = space->bytes_asked + MAX_BYTES_READ;

	if (!kernel_space_read(space, head_gva, &entry, sizeof(entry)))
		return error_new("its list of modules cannot be read");
	/* Each entry points back at the one before it, so the walk cannot loop. */
	for (size_t count = 0; entry != head_gva; count++) {
		SCOPED(object_deinit) struct object module = { 0 };
		if (count == MAX_MODULES || space->bytes_asked > budget)
			return error_new("its modules exceed the limit of %d, or of %d MiB of symbols",
					 MAX_MODULES, MAX_BYTES_READ >> 20);
		if (!object_read(space, entry - layout->list, layout->size, &module) ||
		    pointer_in(&module, (uint64_t)layout->list + sizeof(uint64_t)) != previous ||
		    (number_in(&module, layout->state) != STATE_UNFORMED &&
		     !add_module(space, layout, &module, list, symbols)))
			return error_new("its list of modules is damaged or not resident after %zu entries",
					 count);
		previous = entry;
		entry = pointer_in(&module, layout->list);
	}
	return NULL;
}
