#include "host/symbols/dwarf/split_files.h"

#include "host/symbols/dwarf/debug_sections.h"

#include <dwarf.h>

struct split_files {
	const struct search_path *search_path;
	const char *path;
	const struct elf_file *program;
	GHashTable *opened; /* struct elf_file or NULL, by path. */
	GPtrArray *units;
	bool has_warned;
};

struct split_files *split_files_create(const struct search_path *search_path, const char *path,
				       const struct elf_file *program)
{
	struct split_files files = {
		search_path,
		path,
		program,
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)elf_file_destroy),
		g_ptr_array_new_with_free_func((GDestroyNotify)split_unit_destroy),
	};
	return g_memdup2(&files, sizeof(files));
}

void split_files_destroy(struct split_files *files)
{
	g_ptr_array_unref(files->units);
	g_hash_table_unref(files->opened);
	g_free(files);
}

static const struct elf_file *open_once(struct split_files *files, const char *path)
{
	struct elf_file *file = NULL;

	if (g_hash_table_contains(files->opened, path))
		return g_hash_table_lookup(files->opened, path);
	if (!error_discard(search_path_open(files->search_path, path, &(struct build_id){ 0 }, &file)) &&
	    error_discard(debug_sections_unpack(file)))
		g_clear_pointer(&file, elf_file_destroy);
	g_hash_table_insert(files->opened, g_strdup(path), file);
	return file;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	return dwarf_formstring(dwarf_attr(die, name, &(Dwarf_Attribute){ 0 }));
}

/* The paths to try: the .dwp package, where the compiler wrote the .dwo file, and beside the program. */
static GPtrArray *list_paths(const char *program, const char *built_in, const char *name)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	if (program) {
		g_ptr_array_add(paths, g_strconcat(program, ".dwp", NULL));
		g_ptr_array_add(paths, g_strconcat(DEBUG_DIRECTORY, program, ".dwp", NULL));
	}
	g_ptr_array_add(paths, g_build_filename("/", built_in && *name != '/' ? built_in : "", name, NULL));
	if (program) {
		g_autofree char *directory = g_path_get_dirname(program), *base = g_path_get_basename(name);
		g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
		g_ptr_array_add(paths, g_build_filename(directory, base, NULL));
	}
	return paths;
}

struct split_unit *split_files_find(struct split_files *files, Dwarf_Die *unit)
{
	const char *name =
		text_of(unit, dwarf_hasattr(unit, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);

	if (!name)
		return NULL;
	g_autoptr(GPtrArray) paths = list_paths(files->path, text_of(unit, DW_AT_comp_dir), name);
	for (size_t i = 0; i < paths->len; i++) {
		const struct elf_file *file = open_once(files, paths->pdata[i]);
		struct split_unit *found = file ? split_unit_create(files->program, unit, file) : NULL;
		if (found) {
			g_ptr_array_add(files->units, found);
			return found;
		}
	}
	if (files->search_path->warnings && !files->has_warned)
		warnings_add(
			files->search_path->warnings,
			"%s lacks inlined functions: its %s is missing, or from another build. Put that, or "
			"a .dwp package, beside it",
			files->path ? files->path : "a program", name);
	files->has_warned = true;
	return NULL;
}
