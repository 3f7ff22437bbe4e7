#include "guest/linux/modules.h"

#include "host/base/cursor.h"
#include "host/symbols/kallsyms_tables.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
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

struct lookup {
	const struct btf *btf;
	bool failed;
};

static const struct btf_type *resolve(struct lookup *lookup, int id)
{
	id = id > 0 ? btf__resolve_type(lookup->btf, (uint32_t)id) : -1;
	return id > 0 ? btf__type_by_id(lookup->btf, (uint32_t)id) : NULL;
}

static const struct btf_type *find_struct(struct lookup *lookup, const char *name)
{
	return resolve(lookup, btf__find_by_name_kind(lookup->btf, name, BTF_KIND_STRUCT));
}

static int find_member(const struct lookup *lookup, const struct btf_type *type, const char *name)
{
	for (int i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
		if (!g_strcmp0(name, btf__name_by_offset(lookup->btf, btf_members(type)[i].name_off)))
			return i;
	}
	return -1;
}

static uint32_t offset_of(struct lookup *lookup, const struct btf_type *type, const char *name)
{
	int member = find_member(lookup, type, name);

	lookup->failed |= member < 0;
	return member < 0 ? 0 : btf_member_bit_offset(type, (uint32_t)member) / 8;
}

/* From Linux 6.4 a module has an array of areas; before, one. */
static void find_areas(struct lookup *lookup, const struct btf_type *module, struct module_layout *ret)
{
	const char *name = find_member(lookup, module, "mem") < 0 ? "core_layout" : "mem";
	int member = find_member(lookup, module, name);
	const struct btf_type *area =
		member < 0 ? NULL : resolve(lookup, (int)btf_members(module)[member].type);

	ret->areas = offset_of(lookup, module, name);
	ret->area_count = 1;
	if (area && btf_is_array(area)) {
		ret->area_count = MIN(btf_array(area)->nelems, MAX_AREAS);
		area = resolve(lookup, (int)btf_array(area)->type);
	}
	ret->area_stride = area ? area->size : 0;
	ret->area_base = offset_of(lookup, area, "base");
	ret->area_size = offset_of(lookup, area, "size");
}

struct error *module_layout_from_btf(const void *btf, size_t size, struct module_layout *ret)
{
	libbpf_set_print(NULL);
	struct btf *types = btf__new(btf, (uint32_t)size);
	struct lookup lookup = { types };

	if (!types)
		return error_new("its BTF cannot be read");
	const struct btf_type *module = find_struct(&lookup, "module"),
			      *kallsyms = find_struct(&lookup, "mod_kallsyms");
	*ret = (struct module_layout){
		.size = module ? MIN(module->size, MAX_STRUCT_SIZE) : 0,
		.list = offset_of(&lookup, module, "list"),
		.name = offset_of(&lookup, module, "name"),
		.state = offset_of(&lookup, module, "state"),
		.kallsyms = offset_of(&lookup, module, "kallsyms"),
		.kallsyms_size = kallsyms ? MIN(kallsyms->size, MAX_STRUCT_SIZE) : 0,
		.symtab = offset_of(&lookup, kallsyms, "symtab"),
		.symbol_count = offset_of(&lookup, kallsyms, "num_symtab"),
		.strtab = offset_of(&lookup, kallsyms, "strtab"),
		.typetab = offset_of(&lookup, kallsyms, "typetab"),
	};
	find_areas(&lookup, module, ret);
	btf__free(types);
	return lookup.failed ? error_new("its BTF does not describe modules as kvmprof knows them") : NULL;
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
	uint64_t previous = head_gva, entry, budget = space->ram->bytes_read + MAX_BYTES_READ;

	if (!kernel_space_read(space, head_gva, &entry, sizeof(entry)))
		return error_new("its list of modules cannot be read");
	/* Each entry points back at the one before it, so the walk cannot loop. */
	for (size_t count = 0; entry != head_gva; count++) {
		SCOPED(object_deinit) struct object module = { 0 };
		if (count == MAX_MODULES || space->ram->bytes_read > budget)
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
