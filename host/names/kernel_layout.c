#include "host/names/kernel_layout.h"

#include "host/names/kernel_match.h"
#include "host/symbols/kernel/kcore.h"
#include "host/symbols/kernel/kernel_files.h"

enum {
	PAGE = 4096
};

struct module {
	char *name;
	const char *path; /* As recorded, or NULL. */
	struct build_id build_id;
	struct symtab *symbols;
	uint64_t origin;
	bool file_tried;
	struct binary *file;
};

struct kernel_layout {
	const struct machines *machines;
	const struct arch *arch;
	struct kernel_choice choice;
	uint64_t text_start; /* Where the chosen text was during the recording. */
	GArray *modules;
	struct addr_space space; /* A mapping's dso is its module's index plus one. */
	GHashTable *module_paths;
	bool kcore_tried;
	struct kcore *kcore;
	struct kernel_symbols *running; /* With @kcore: the modules that are loaded now. */
};

static void module_clear(void *pointer)
{
	struct module *module = pointer;
	g_free(module->name);
	binary_destroy(module->file);
}

static void add_module(struct kernel_layout *layout, struct module module, struct mapping place)
{
	g_array_append_val(layout->modules, module);
	place.dso = layout->modules->len;
	addr_space_insert(&layout->space, &place);
}

static void add_region(struct kernel_layout *layout, const struct code_region *region)
{
	struct module module = {
		.name = g_strdup(region->name),
		.build_id = region->build_id,
		.symbols = region->symbols,
		.origin = region->origin,
	};
	add_module(layout, module,
		   (struct mapping){ .start = region->start, .end = region->start + region->size });
}

/* The modules whose base is known, by name. Of several with one name, the first. */
static GHashTable *index_by_name(const struct kernel_symbols *symbols)
{
	GHashTable *regions = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = symbols ? symbols->modules->len : 0; i--;) {
		struct code_region *region = kernel_symbols_module(symbols, i);
		if (region->start_is_base)
			g_hash_table_insert(regions, region->name, region);
	}
	return regions;
}

/* A module that was recorded at @place takes the symbols of its namesake, wherever that was loaded. */
static void add_recorded_module(struct kernel_layout *layout, GHashTable *by_name, struct module module,
				struct mapping place)
{
	const struct code_region *namesake = g_hash_table_lookup(by_name, module.name);

	if (namesake && !build_id_contradicts(&module.build_id, &namesake->build_id)) {
		module.symbols = namesake->symbols;
		module.origin = namesake->origin;
	}
	add_module(layout, module, place);
}

static int compare_region_starts(const void *left, const void *right)
{
	const struct code_region *a = *(struct code_region *const *)left,
				 *b = *(struct code_region *const *)right;
	return (a->start > b->start) - (a->start < b->start);
}

/* Since Linux 6.4 a module's size counts data kept elsewhere,
 * so each must be able to trim the one below it. */
static GPtrArray *regions_ascending(const struct kernel_symbols *symbols, bool with_base)
{
	GPtrArray *regions = g_ptr_array_new();

	for (size_t i = 0; symbols && i < symbols->modules->len; i++) {
		if (kernel_symbols_module(symbols, i)->start_is_base == with_base)
			g_ptr_array_add(regions, kernel_symbols_module(symbols, i));
	}
	g_ptr_array_sort(regions, compare_region_starts);
	return regions;
}

static void add_recorded_modules(struct kernel_layout *layout)
{
	const struct kernel *maps = layout->choice.maps;
	g_autoptr(GPtrArray) noted = regions_ascending(maps->recorded, true);
	g_autoptr(GHashTable) by_name = index_by_name(layout->choice.modules);

	for (size_t i = 0; i < noted->len; i++) {
		const struct code_region *region = noted->pdata[i];
		struct module module = { .name = g_strdup(region->name), .build_id = region->build_id };
		add_recorded_module(
			layout, by_name, module,
			(struct mapping){ .start = region->start, .end = region->start + region->size });
	}
	if (maps->recorded) /* Its map records only repeat the note, for perf. */
		return;
	for (const struct mapping *map = addr_space_next(&maps->modules, 0); map;
	     map = addr_space_next(&maps->modules, map->end)) {
		const struct dso *dso = dsos_at(&layout->machines->dsos, map->dso);
		struct module module = {
			.name = module_name_from(dso->path),
			.path = dso->kind == DSO_FILE ? dso->path : NULL,
			.build_id = dso_build_id(dso, layout->machines->metadata),
		};
		add_recorded_module(layout, by_name, module, *map);
	}
}

static struct module *module_at(struct kernel_layout *layout, const struct mapping *map)
{
	return map->dso ? &g_array_index(layout->modules, struct module, map->dso - 1) : NULL;
}

/* Since Linux 6.4 a module's size counts data kept elsewhere, so what lies behind its code may be another's.
 */
static struct module *module_with_code_at(struct kernel_layout *layout, uint64_t address)
{
	const struct mapping *map = addr_space_find(&layout->space, address);
	struct module *module = module_at(layout, map);
	uint64_t end = module ? symtab_end(module->symbols) : 0;

	return end && mapping_file_off(map, address) + module->origin >= (end + PAGE - 1) / PAGE * PAGE
		       ? NULL
		       : module;
}

/* Symbols with no known base hold only at their own addresses, and not where another module was recorded. */
static void add_loose_symbols(struct kernel_layout *layout)
{
	g_autoptr(GPtrArray) runs = regions_ascending(layout->choice.modules, false);

	for (size_t i = 0; i < runs->len; i++) {
		const struct code_region *run = runs->pdata[i];
		const struct module *there = module_with_code_at(layout, run->start);
		if (!there || module_is_generated(run->name) ||
		    (!there->symbols && g_str_equal(there->name, run->name)))
			add_region(layout, run);
	}
}

static void lay_out(struct kernel_layout *layout)
{
	const struct kernel_choice *choice = &layout->choice;
	uint64_t modules_slide = 0;

	if (choice->modules && !choice->modules->is_unrelocated)
		kernel_find_slide(choice->maps, choice->modules, &modules_slide);
	bool same_boot = choice->modules && !modules_slide;
	g_autoptr(GPtrArray) based = regions_ascending(same_boot ? choice->modules : NULL, true);

	addr_space_clear(&layout->space);
	g_array_set_size(layout->modules, 0);
	if (choice->text)
		layout->text_start = choice->text->text.start + choice->slide;
	for (size_t i = 0; i < based->len; i++)
		add_region(layout, based->pdata[i]);
	if (!choice->ignores_modules)
		add_recorded_modules(layout);
	if (same_boot)
		add_loose_symbols(layout);
}

struct kernel_layout *kernel_layout_create(const struct machines *machines, struct kernel_choice choice)
{
	struct kernel_layout *layout = g_new0(struct kernel_layout, 1);

	layout->machines = machines;
	layout->arch = arch_named(machines->metadata->arch);
	layout->choice = choice;
	layout->modules = g_array_new(FALSE, FALSE, sizeof(struct module));
	g_array_set_clear_func(layout->modules, module_clear);
	lay_out(layout);
	return layout;
}

void kernel_layout_destroy(struct kernel_layout *layout)
{
	if (!layout)
		return;
	addr_space_clear(&layout->space);
	g_array_unref(layout->modules);
	g_clear_pointer(&layout->module_paths, g_hash_table_unref);
	kcore_destroy(layout->kcore);
	kernel_symbols_destroy(layout->running);
	g_free(layout->choice.problem);
	g_free(layout);
}

size_t kernel_layout_size(const struct kernel_layout *layout)
{
	return layout->modules->len + (layout->choice.modules ? layout->choice.modules->modules->len : 0);
}

bool kernel_layout_has_module(const struct kernel_layout *layout, const char *name)
{
	for (size_t i = 0; i < layout->modules->len; i++) {
		if (g_str_equal(g_array_index(layout->modules, struct module, i).name, name))
			return true;
	}
	return false;
}

static uint64_t text_address(const struct kernel_layout *layout, uint64_t address)
{
	return address - layout->text_start + layout->choice.text->text.origin;
}

static const char *find_in_text(const struct kernel_layout *layout, uint64_t address, uint64_t *ret_start)
{
	if (!layout->choice.text || address < layout->text_start)
		return NULL;
	return symtab_find(layout->choice.text->text.symbols, text_address(layout, address), ret_start);
}

bool kernel_layout_covers(const struct kernel_layout *layout, uint64_t address)
{
	uint64_t start;

	return layout->choice.text && (address - layout->text_start < layout->choice.text->text.size ||
				       find_in_text(layout, address, &start));
}

const struct kernel_choice *kernel_layout_choice(const struct kernel_layout *layout)
{
	return &layout->choice;
}

void kernel_layout_refuse(struct kernel_layout *layout, char *problem)
{
	struct kernel_choice *choice = &layout->choice;

	g_free(choice->problem);
	choice->problem = problem;
	choice->text = choice->modules = NULL;
	lay_out(layout);
}

/* Without a build id, a file is trusted only if it is in the recorded release's own directory. */
static void load_module_file(struct kernel_layout *layout, struct module *module)
{
	const struct kernel_choice *choice = &layout->choice;
	const char *path = module->path;

	module->file_tried = true;
	if (!path || !module->build_id.size) {
		if (!layout->module_paths)
			layout->module_paths =
				kernel_files_index_modules(choice->search_path.root, choice->release);
		path = g_hash_table_lookup(layout->module_paths, module->name);
	}
	if (path &&
	    !error_discard(binary_open(&choice->search_path, path, &module->build_id, &module->file))) {
		module->symbols = module->file->symbols;
		module->origin = 0;
	}
}

static bool in_recorded_text(const struct kernel *maps, uint64_t address)
{
	if (maps->recorded)
		return address - maps->recorded->text.start < maps->recorded->text.size;
	return address >= maps->text_start && address < maps->text_end;
}

static bool is_between(const struct kernel_layout *layout, uint64_t address, enum well_known_symbol start,
		       enum well_known_symbol end)
{
	const uint64_t *well_known = layout->choice.text->well_known;

	return well_known[start] && address - layout->text_start >= well_known[start] &&
	       address - layout->text_start < well_known[end];
}

struct kernel_hit kernel_layout_find(struct kernel_layout *layout, uint64_t address)
{
	const struct mapping *map = addr_space_find(&layout->space, address);
	struct module *module = module_at(layout, map);
	struct kernel_hit hit = { 0 };
	uint64_t start = 0, local = 0;

	if (module && !module->symbols && !module->file_tried)
		load_module_file(layout, module);
	if (module && module_with_code_at(layout, address)) {
		local = mapping_file_off(map, address) + module->origin;
		hit.module = module->name;
		hit.symbol = symtab_find(module->symbols, local, &start);
		hit.symbol_size = symtab_size_at(module->symbols, local);
	} else if (kernel_layout_covers(layout, address)) {
		local = text_address(layout, address);
		hit = (struct kernel_hit){ .in_text = true,
					   .image = layout->choice.text->image,
					   .image_address = address - layout->text_start +
							    layout->choice.text->image_start };
		hit.symbol = find_in_text(layout, address, &start);
		hit.symbol_size = symtab_size_at(layout->choice.text->text.symbols, local);
		hit.is_lock = is_between(layout, address, SCHED_START, SCHED_END) ||
			      is_between(layout, address, LOCK_START, LOCK_END);
	} else {
		hit.in_text = in_recorded_text(layout->choice.maps, address);
	}
	hit.symbol_offset = local - start;
	return hit;
}

struct kernel_hit kernel_layout_find_data(struct kernel_layout *layout, uint64_t address)
{
	const struct kernel_symbols *text = layout->choice.text;
	const struct module *module = module_at(layout, addr_space_find(&layout->space, address));
	struct kernel_hit hit = kernel_layout_find(layout, address);
	uint64_t start;

	if (module)
		hit.module = module->name;
	if (hit.module || hit.symbol || !text || address < layout->text_start)
		return hit;
	bool has_symtab = text->image && !text->image->stripped;
	uint64_t local = has_symtab ? text_address(layout, address) : address - layout->text_start;
	hit.symbol = symtab_find(has_symtab ? binary_variables(text->image) : text->variables, local, &start);
	if (hit.symbol)
		hit = (struct kernel_hit){ .in_text = true,
					   .symbol = hit.symbol,
					   .symbol_offset = local - start };
	return hit;
}

uint64_t kernel_layout_unalias(const struct kernel_layout *layout, uint64_t address)
{
	uint64_t copy = layout->choice.text ? layout->choice.text->well_known[ENTRY_TRAMPOLINE] : 0;
	const struct arch *arch = layout->arch;
	uint64_t offset = address - arch->entry_trampolines.first, stride = arch->entry_trampolines.stride;

	return copy && offset < arch->entry_trampolines.count * stride &&
			       offset % stride < arch->entry_trampolines.size
		       ? layout->text_start + copy + offset % stride
		       : address;
}

const struct arch *kernel_layout_arch(const struct kernel_layout *layout)
{
	return layout->arch;
}

static void open_kcore(struct kernel_layout *layout)
{
	const struct kernel_choice *choice = &layout->choice;
	struct build_id id = kernel_build_id(choice->maps);

	layout->kcore_tried = true;
	if (choice->text && kernel_files_is_running(choice->search_path.root, choice->release, &id))
		layout->kcore = kcore_create(choice->search_path.root, layout->text_start);
	if (!layout->kcore)
		return;
	layout->running = kernel_symbols_create("");
	error_destroy(kernel_files_read_modules(choice->search_path.root, layout->running));
}

/* A module that was unloaded leaves its addresses to the next. */
static bool kcore_still_has(struct kernel_layout *layout, uint64_t address)
{
	const struct mapping *map = addr_space_find(&layout->space, address);
	const struct module *module = module_at(layout, map);

	if (!layout->kcore_tried)
		open_kcore(layout);
	if (!layout->kcore || !module || module_is_generated(module->name))
		return layout->kcore;
	const struct code_region *now = kernel_symbols_find_module(layout->running, module->name);
	return now && now->start == map->start - map->file_off &&
	       !build_id_contradicts(&now->build_id, &module->build_id);
}

static size_t copy_code(struct cursor code, uint8_t *buffer, size_t size)
{
	memcpy(buffer, code.data, MIN(size, code.size));
	return MIN(size, code.size);
}

size_t kernel_layout_read(struct kernel_layout *layout, uint64_t address, uint8_t *buffer, size_t size,
			  enum code_origin *ret_origin)
{
	const struct kernel *maps = layout->choice.maps;
	struct kernel_hit hit = kernel_layout_find(layout, address);
	size_t found = copy_code(
		saved_text_at(&maps->machine->saved_text, maps->recorded, hit.module, address), buffer, size);

	*ret_origin = CODE_SAVED;
	if (!found && kcore_still_has(layout, address)) {
		found = kcore_read(layout->kcore, address, buffer, size);
		*ret_origin = CODE_KCORE;
	}
	if (!found && hit.image) {
		found = copy_code(elf_file_bytes_at(hit.image->file, hit.image_address), buffer, size);
		*ret_origin = CODE_IMAGE;
	}
	if (!found)
		*ret_origin = CODE_NONE;
	return found;
}

const char *kernel_layout_problem(const struct kernel_layout *layout)
{
	return layout->choice.text ? NULL : layout->choice.problem;
}

uint64_t kernel_layout_start(const struct kernel_layout *layout)
{
	return layout->choice.text ? layout->text_start : layout->choice.maps->text_start;
}

static void export_region(struct code_region *region, uint64_t start, uint64_t size, struct symtab *symbols,
			  uint64_t origin)
{
	region->start = start;
	region->size = size;
	region->symbols = symbols ? symtab_share(symbols) : NULL;
	region->origin = origin;
}

struct kernel_symbols *kernel_layout_export(struct kernel_layout *layout)
{
	const struct kernel_choice *choice = &layout->choice;
	const struct kernel_symbols *text = choice->text;

	if (!text || choice->maps->recorded)
		return NULL;
	struct kernel_symbols *kernel = kernel_symbols_create(text->source);
	kernel->release = g_strdup(choice->release);
	kernel->text_address = text->text_address ? text->text_address + choice->slide : 0;
	kernel->stext_address = text->stext_address ? text->stext_address + choice->slide : 0;
	kernel->text.build_id = text->text.build_id;
	kernel->variables = text->variables ? symtab_share(text->variables) : NULL;
	memcpy(kernel->well_known, text->well_known, sizeof(kernel->well_known));
	export_region(&kernel->text, layout->text_start, text->text.size, text->text.symbols,
		      text->text.origin);
	for (const struct mapping *map = addr_space_next(&layout->space, 0); map;
	     map = addr_space_next(&layout->space, map->end)) {
		const struct module *module = module_at(layout, map);
		bool is_first_segment = !map->file_off && !kernel_symbols_find_module(kernel, module->name);
		struct code_region *region = kernel_symbols_add_module(kernel, module->name);
		export_region(region, map->start, map->end - map->start, module->symbols,
			      module->origin + map->file_off);
		region->start_is_base = is_first_segment;
	}
	return kernel;
}
