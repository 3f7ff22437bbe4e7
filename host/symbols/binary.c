#include "host/symbols/binary.h"

#include "host/symbols/debuginfod.h"
#include "host/symbols/elf_symbols.h"

#include <errno.h>

static char *build_id_path(const char *directory, const struct build_id *id, const char *ending)
{
	struct build_id_text text = build_id_format(id);
	return g_strdup_printf("%s/.build-id/%.2s/%s%s", directory, text.hex, text.hex + 2, ending);
}

struct error *binary_open_cached(const struct binary_places *places, const struct build_id *id,
				 const char *kind, int *ret)
{
	if (!places->cache || !id->size)
		return error_from_errno(ENOENT, "not in the build-id cache");
	g_autofree char *ending = *kind ? g_strconcat("/", kind, NULL) : g_strdup("");
	g_autofree char *path = build_id_path("", id, ending);
	return places->cache->methods->open(places->cache, path, ret);
}

/* NULL unless the file is there and has the id. */
static struct elf_file *open_cached(const struct binary_places *places, const struct build_id *id,
				    const char *kind)
{
	SCOPED(fd_release) int fd = -1;
	SCOPED(elf_file_release) struct elf_file *file = NULL;

	if (error_discard(binary_open_cached(places, id, kind, &fd)) ||
	    error_discard(elf_file_create(fd, &file)))
		return NULL;
	return build_id_matches(&file->build_id, id) ? TAKE(file) : NULL;
}

static struct elf_file *download(const struct build_id *id, bool debug)
{
	SCOPED(fd_release) int fd = debuginfod_open(id, debug);
	SCOPED(elf_file_release) struct elf_file *file = NULL;

	return fd >= 0 && !error_discard(elf_file_create(fd, &file)) && build_id_matches(&file->build_id, id)
		       ? TAKE(file)
		       : NULL;
}

static struct error *open_in_root(const struct file_source *root, const char *path, const struct build_id *id,
				  struct elf_file **ret)
{
	SCOPED(fd_release) int fd = -1;
	SCOPED(elf_file_release) struct elf_file *file = NULL;

	if (!root)
		return error_from_errno(ENOENT, "cannot open %s", path);
	TRY(root->methods->open(root, path, &fd));
	TRY(error_wrap(elf_file_create(fd, &file), "%s%s", root->label, path));
	if (id->size && !build_id_matches(&file->build_id, id))
		return error_from_errno(ESTALE, "%s%s", root->label, path);
	*ret = TAKE(file);
	return NULL;
}

static struct elf_file *open_debug_file(const struct binary_places *places, const struct build_id *id)
{
	g_autofree char *path = build_id_path("/usr/lib/debug", id, ".debug");
	struct elf_file *debug = NULL;

	if (!id->size)
		return NULL;
	return error_discard(open_in_root(places->root, path, id, &debug)) ? open_cached(places, id, "debug")
									   : debug;
}

struct binary *binary_create(struct elf_file *file, const struct binary_places *places)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->file = file;
	binary->debug = open_debug_file(places, &file->build_id);
	if (!binary->debug && !elf_has_symtab(file))
		binary->debug = download(&file->build_id, true);
	binary->symbols = elf_symbols_read(file, binary->debug);
	binary->stripped = !elf_has_symtab(file) && !(binary->debug && elf_has_symtab(binary->debug));
	return binary;
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	lines_destroy(binary->lines);
	symtab_destroy(binary->symbols);
	elf_file_destroy(binary->debug);
	elf_file_destroy(binary->file);
	g_free(binary);
}

struct error *binary_open(const struct binary_places *places, const char *path, const struct build_id *id,
			  struct binary **ret)
{
	static const char *const cached_kinds[] = { "elf", "vdso", "" /* An old cache links to the file. */ };
	struct elf_file *file = NULL;
	SCOPED(error_release) struct error *err = open_in_root(places->root, path, id, &file);

	for (size_t i = 0; !file && i < G_N_ELEMENTS(cached_kinds); i++)
		file = open_cached(places, id, cached_kinds[i]);
	file = file ? file : download(id, false);
	if (!file)
		return TAKE(err);
	*ret = binary_create(file, places);
	return NULL;
}

const char *binary_find_line(struct binary *binary, uint64_t address, int *ret_line)
{
	if (!binary->lines_tried && binary->file->header.e_type != ET_REL)
		binary->lines = lines_create(binary->debug ? binary->debug : binary->file);
	binary->lines_tried = true;
	return lines_find(binary->lines, address, ret_line);
}
