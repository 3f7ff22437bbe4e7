#include "host/symbols/binary.h"

#include "host/symbols/elf_symbols.h"

static const struct elf_file *with_dwarf(const struct binary *binary)
{
	return binary->debug ? binary->debug : binary->file;
}

struct binary *binary_create(struct elf_file *file, const struct search_path *search_path, const char *path)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->file = file;
	binary->search_path = *search_path;
	binary->path = g_strdup(path);
	binary->debug = search_path_find_debug(search_path, file, path);
	binary->go = go_table_create(file);
	binary->symbols = elf_symbols_read(file, binary->debug, binary->go);
	binary->stripped = !elf_has_symtab(file) && !(binary->debug && elf_has_symtab(binary->debug));
	/* Left to itself, libdw would open whatever path the file names.
	 * A module's DWARF needs relocating. */
	binary->lines_tried =
		file->header.e_type == ET_REL ||
		(search_path_find_shared_debug(search_path, with_dwarf(binary), &binary->shared_debug) &&
		 !binary->shared_debug);
	return binary;
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	lines_destroy(binary->lines);
	go_table_destroy(binary->go);
	symtab_destroy(binary->symbols);
	symtab_destroy(binary->variables);
	g_clear_pointer(&binary->functions, g_array_unref);
	elf_file_destroy(binary->shared_debug);
	elf_file_destroy(binary->debug);
	elf_file_destroy(binary->file);
	g_free(binary->path);
	g_free(binary);
}

struct error *binary_open(const struct search_path *search_path, const char *path, const struct build_id *id,
			  struct binary **ret)
{
	struct elf_file *file;

	TRY(search_path_open(search_path, path, id, &file));
	*ret = binary_create(file, search_path, path);
	return NULL;
}

void binary_read_functions(struct binary *binary)
{
	if (!binary->functions)
		binary->functions = frame_functions_read(binary->file);
}

const struct frame_function *binary_function_at(struct binary *binary, uint64_t address)
{
	binary_read_functions(binary);
	return frame_functions_find(binary->functions, address);
}

const struct symtab *binary_variables(struct binary *binary)
{
	if (!binary->variables)
		binary->variables = elf_variables_read(binary->file, binary->debug);
	return binary->variables;
}

struct lines *binary_lines(struct binary *binary)
{
	if (!binary->lines_tried)
		binary->lines = lines_create(with_dwarf(binary), binary->shared_debug, binary->go,
					     &binary->search_path, binary->path);
	binary->lines_tried = true;
	return binary->lines;
}
