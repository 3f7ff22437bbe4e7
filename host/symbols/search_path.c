#include "host/symbols/search_path.h"

#include "host/base/io.h"
#include "host/symbols/debuginfod.h"
#include "host/symbols/elf_symbols.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <zlib.h>

static char *build_id_path(const char *directory, const struct build_id *id, const char *ending)
{
	struct build_id_text text = build_id_format(id);
	return g_strdup_printf("%s/.build-id/%.2s/%s%s", directory, text.hex, text.hex + 2, ending);
}

struct error *search_path_open_cached(const struct search_path *search_path, const struct build_id *id,
				      const char *kind, int *ret)
{
	if (!search_path->cache || !id->size)
		return error_from_errno(ENOENT, "not in the build-id cache");
	g_autofree char *ending = *kind ? g_strconcat("/", kind, NULL) : g_strdup("");
	g_autofree char *path = build_id_path("", id, ending);
	return search_path->cache->methods->open(search_path->cache, path, ret);
}

/* NULL unless the file is there and has the id. */
static struct elf_file *open_cached(const struct search_path *search_path, const struct build_id *id,
				    const char *kind)
{
	SCOPED(fd_release) int fd = -1;
	SCOPED(elf_file_release) struct elf_file *file = NULL;

	if (error_discard(search_path_open_cached(search_path, id, kind, &fd)) ||
	    error_discard(elf_file_create(fd, &file)))
		return NULL;
	return build_id_matches(&file->build_id, id) ? TAKE(file) : NULL;
}

static struct elf_file *download(const struct search_path *search_path, const struct build_id *id, bool debug)
{
	SCOPED(fd_release)
	int fd = !search_path->may_download ? -1
		 : search_path->download    ? search_path->download(search_path->download_context, id, debug)
					    : debuginfod_open(id, debug);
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

static bool is_slow(const struct search_path *search_path)
{
	return search_path->root && search_path->root->is_slow;
}

static struct elf_file *find_copy(const struct search_path *search_path, const struct build_id *id)
{
	static const char *const cached_kinds[] = { "elf", "vdso", "" /* An old cache links to the file. */ };
	struct elf_file *file = NULL;

	for (size_t i = 0; !file && i < G_N_ELEMENTS(cached_kinds); i++)
		file = open_cached(search_path, id, cached_kinds[i]);
	return file ? file : download(search_path, id, false);
}

struct error *search_path_open(const struct search_path *search_path, const char *path,
			       const struct build_id *id, struct elf_file **ret)
{
	*ret = is_slow(search_path) ? find_copy(search_path, id) : NULL;
	if (*ret)
		return NULL;
	SCOPED(error_release) struct error *err = open_in_root(search_path->root, path, id, ret);
	if (err && !is_slow(search_path))
		*ret = find_copy(search_path, id);
	return *ret ? NULL : TAKE(err);
}

static struct elf_file *find_by_id(const struct search_path *search_path, const struct build_id *id)
{
	g_autofree char *path = build_id_path(DEBUG_DIRECTORY, id, ".debug");
	struct elf_file *debug = NULL;

	if (!id->size)
		return NULL;
	return error_discard(open_in_root(search_path->root, path, id, &debug))
		       ? open_cached(search_path, id, "debug")
		       : debug;
}

/* The cache may have the same build from before it was stripped. */
static struct elf_file *find_unstripped(const struct search_path *search_path, const struct elf_file *file)
{
	SCOPED(elf_file_release) struct elf_file *copy = open_cached(search_path, &file->build_id, "elf");

	return copy && elf_has_symtab(copy) ? TAKE(copy) : NULL;
}

static bool has_checksum(const struct elf_file *file, GElf_Word checksum)
{
	size_t size = 0;
	const char *bytes = elf_rawfile(file->elf, &size);

	return crc32_z(0, (const uint8_t *)bytes, size) == checksum;
}

/* The CRC in .gnu_debuglink needs the whole file read, so it decides only where there is no build id. */
static struct elf_file *find_by_link(const struct search_path *search_path, const struct elf_file *file,
				     const char *path)
{
	static const struct {
		const char *before, *after; /* Around the file's directory. */
	} usual[] = { { "", "/" }, { "", "/.debug/" }, { DEBUG_DIRECTORY, "/" } };
	GElf_Word checksum;
	const char *name = path ? dwelf_elf_gnu_debuglink(file->elf, &checksum) : NULL;
	g_autofree char *directory = name ? g_path_get_dirname(path) : NULL;

	for (size_t i = 0; name && i < G_N_ELEMENTS(usual); i++) {
		g_autofree char *candidate =
			g_strconcat(usual[i].before, directory, usual[i].after, name, NULL);
		SCOPED(elf_file_release) struct elf_file *debug = NULL;
		if (!g_str_equal(candidate, path) &&
		    !error_discard(open_in_root(search_path->root, candidate, &file->build_id, &debug)) &&
		    (file->build_id.size || has_checksum(debug, checksum)))
			return TAKE(debug);
	}
	return NULL;
}

/* MiniDebugInfo: a section that holds a compressed ELF file, with nothing but symbols. */
static struct elf_file *unpack_own_symbols(const struct elf_file *file)
{
	const Elf_Data *packed = elf_file_section_data(file, ".gnu_debugdata");
	struct elf_file *symbols = NULL;

	if (packed)
		error_destroy(elf_file_from_copy(packed->d_buf, packed->d_size, &symbols));
	return symbols;
}

static struct elf_file *find_installed(const struct search_path *search_path, const struct elf_file *file,
				       const char *path)
{
	struct elf_file *debug = find_by_id(search_path, &file->build_id);

	return debug ? debug : find_by_link(search_path, file, path);
}

struct elf_file *search_path_find_debug(const struct search_path *search_path, const struct elf_file *file,
					const char *path)
{
	struct elf_file *debug = is_slow(search_path) ? open_cached(search_path, &file->build_id, "debug")
						      : find_installed(search_path, file, path);

	if (debug || elf_has_symtab(file))
		return debug;
	debug = find_unstripped(search_path, file);
	debug = debug ? debug : download(search_path, &file->build_id, true);
	if (!debug && is_slow(search_path))
		debug = find_installed(search_path, file, path);
	return debug ? debug : unpack_own_symbols(file);
}

bool search_path_find_shared_debug(const struct search_path *search_path, const struct elf_file *file,
				   struct elf_file **ret)
{
	const Elf_Data *link = elf_file_section_data(file, ".gnu_debugaltlink");

	*ret = NULL;
	if (!link)
		return false;
	struct cursor cur = cursor_make(link->d_buf, link->d_size, false);
	const char *path = cursor_string(&cur);
	struct build_id id = build_id_make(cur.data + cur.pos, cursor_left(&cur));
	/* A relative path starts where the debug file was installed, and leads to one of dwz's directory. */
	const char *installed = strstr(path, "/.dwz/");
	g_autofree char *whole =
		g_strconcat(installed ? DEBUG_DIRECTORY : "", installed ? installed : path, NULL);
	if (id.size && error_discard(open_in_root(search_path->root, whole, &id, ret)))
		*ret = find_by_id(search_path, &id);
	*ret = *ret ? *ret : download(search_path, &id, true);
	return true;
}
