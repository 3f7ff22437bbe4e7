#include "host/symbols/elf_symbols.h"

#include "host/arch/arch.h"
#include "host/symbols/plt.h"

#include <string.h>

struct candidate {
	uint64_t start, size;
	uint64_t section_end; /* Where a symbol without a size must stop. */
	const char *name;
	size_t length; /* Of the name, without the @VERSION that .symtab puts after an exported one. */
	unsigned binding;
	size_t rank;
};

/* Where each section's symbols count from, or NOT_CODE. */
struct placement {
	uint64_t base, end;
};

#define NOT_CODE UINT64_MAX

bool elf_has_symtab(const struct elf_file *file)
{
	GElf_Shdr header;
	return elf_file_find_section(file, SHT_SYMTAB, &header) != NULL;
}

/* The kernel lays a module's code sections end to end, in file order, and keeps init code elsewhere. */
static GArray *place_sections(const struct elf_file *file)
{
	GArray *search_path = g_array_new(FALSE, FALSE, sizeof(struct placement));
	struct placement place = { NOT_CODE, 0 };
	uint64_t module_size = 0;
	GElf_Shdr header;

	g_array_append_val(search_path, place);
	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		place = (struct placement){ NOT_CODE, 0 };
		bool code = header.sh_flags & SHF_ALLOC && header.sh_flags & SHF_EXECINSTR;
		if (code && file->header.e_type != ET_REL) {
			place = (struct placement){ 0, header.sh_addr + header.sh_size };
		} else if (code && !g_str_has_prefix(elf_file_section_name(file, &header), ".init")) {
			uint64_t alignment = MAX(header.sh_addralign, 1);
			place.base = (module_size + alignment - 1) / alignment * alignment;
			place.end = module_size = place.base + header.sh_size;
		}
		g_array_append_val(search_path, place);
	}
	return search_path;
}

/* Arm marks stretches of code and data with $x, $d and the like; assemblers leave .L labels. */
static bool names_code(const GElf_Sym *symbol, const char *name)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);

	if (!name || !*name)
		return false;
	return type == STT_FUNC || type == STT_GNU_IFUNC ||
	       (type == STT_NOTYPE && *name != '$' && *name != '.');
}

static void add_candidate(GArray *candidates, struct candidate candidate)
{
	candidate.length = strcspn(candidate.name, candidate.binding == STB_LOCAL ? "" : "@");
	g_array_append_val(candidates, candidate);
}

static void collect_functions(const struct elf_file *file, uint32_t table_type, GArray *candidates)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = elf_getdata(elf_file_find_section(file, table_type, &header), NULL);
	g_autoptr(GArray) search_path = place_sections(file);
	uint64_t mode_bits = arch_of_elf(file->header.e_machine)->symbol_mode_bits;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (symbol.st_shndx >= search_path->len)
			continue;
		const struct placement *place =
			&g_array_index(search_path, struct placement, symbol.st_shndx);
		const char *name = place->base == NOT_CODE
					   ? NULL
					   : elf_strptr(file->elf, header.sh_link, symbol.st_name);
		if (!names_code(&symbol, name))
			continue;
		struct candidate candidate = {
			.start = place->base + (symbol.st_value & ~mode_bits),
			.size = symbol.st_size,
			.section_end = place->end,
			.name = name,
			.binding = GELF_ST_BIND(symbol.st_info),
			.rank = candidates->len,
		};
		add_candidate(candidates, candidate);
	}
}

static void collect_variables(const struct elf_file *file, uint32_t table_type, GArray *candidates)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = elf_getdata(elf_file_find_section(file, table_type, &header), NULL);

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		struct candidate candidate = {
			.start = symbol.st_value,
			.size = symbol.st_size,
			.name = elf_strptr(file->elf, header.sh_link, symbol.st_name),
			.binding = GELF_ST_BIND(symbol.st_info),
			.rank = candidates->len,
		};
		if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
		    candidate.name)
			add_candidate(candidates, candidate);
	}
}

/* Returns whether there is a .symtab. That of a MiniDebugInfo leaves out the exported symbols. */
static bool collect_all(const struct elf_file *file, const struct elf_file *debug,
			void (*collect)(const struct elf_file *file, uint32_t table_type, GArray *candidates),
			GArray *candidates)
{
	const struct elf_file *fullest = debug && elf_has_symtab(debug) ? debug : file;

	collect(fullest, SHT_SYMTAB, candidates);
	if (fullest != file || !elf_has_symtab(file))
		collect(file, SHT_DYNSYM, candidates);
	return elf_has_symtab(fullest);
}

/* Of several names for one address, the one that a programmer would have called comes first. An exported one
 * beats a local one, so that a function has the same name with and without its debug file. */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	long preferences[] = {
		(b->size > 0) - (a->size > 0),
		(a->binding == STB_LOCAL) - (b->binding == STB_LOCAL),
		(a->binding == STB_WEAK) - (b->binding == STB_WEAK),
		(long)strspn(a->name, "_") - (long)strspn(b->name, "_"),
		(long)b->length - (long)a->length,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(preferences); i++) {
		if (preferences[i])
			return preferences[i] < 0 ? -1 : 1;
	}
	return a->rank < b->rank ? -1 : 1;
}

static void add_function(void *context, uint64_t start, uint64_t size, const char *name)
{
	struct candidate candidate = {
		.start = start, .size = size, .name = name, .length = strlen(name), .binding = STB_GLOBAL
	};
	g_array_append_val((GArray *)context, candidate);
}

/* A label with no size reaches to the next symbol, unless it lies inside a function. */
static struct symtab *build_table(const GArray *candidates, bool has_every_function)
{
	struct symtab *table = symtab_create();
	const struct candidate *all = (const struct candidate *)candidates->data;
	g_autoptr(GString) name = g_string_new(NULL);
	uint64_t covered = 0;

	for (size_t i = 0, next; i < candidates->len; i = next) {
		for (next = i + 1; next < candidates->len && all[next].start == all[i].start;)
			next++;
		g_string_append_len(g_string_truncate(name, 0), all[i].name, (gssize)all[i].length);
		if (all[i].size) {
			symtab_append(table, all[i].start, all[i].start + all[i].size, name->str);
			covered = MAX(covered, all[i].start + all[i].size);
		} else if (all[i].start >= covered && has_every_function) {
			uint64_t end = next < candidates->len ? all[next].start : UINT64_MAX;
			symtab_append(table, all[i].start, MIN(end, all[i].section_end), name->str);
		}
	}
	return table;
}

struct symtab *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug,
				const struct go_table *go)
{
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	g_autoptr(GStringChunk) plt_names = g_string_chunk_new(4096);
	bool has_every_function = collect_all(file, debug, collect_functions, candidates);
	struct go_function function;

	plt_for_each(file, plt_names, add_function, candidates);
	for (size_t i = 0; !has_every_function && i < go_table_count(go); i++) {
		if (go_table_at(go, i, &function))
			add_function(candidates, function.start, function.end - function.start,
				     function.name);
	}
	g_array_sort(candidates, compare_candidates);
	return build_table(candidates, has_every_function);
}

struct symtab *elf_variables_read(const struct elf_file *file, const struct elf_file *debug)
{
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));

	collect_all(file, debug, collect_variables, candidates);
	g_array_sort(candidates, compare_candidates);
	return build_table(candidates, false);
}

void elf_symbol_values(const struct elf_file *file, const char *const *names, size_t count, uint64_t *ret)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = elf_getdata(elf_file_find_section(file, SHT_SYMTAB, &header), NULL);

	memset(ret, 0, count * sizeof(*ret));
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
		for (size_t k = 0; name && k < count; k++) {
			if (!ret[k] && g_str_equal(name, names[k]))
				ret[k] = symbol.st_value;
		}
	}
}
