#include "host/symbols/build_id_cache.h"

#include "host/base/io.h"
#include "host/base/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define UP_FROM_LINK "../.."

static char *link_path(const char *directory, const char *id)
{
	return g_strdup_printf("%s/.build-id/%.2s/%s", directory, id, id + 2);
}

/* A copy and not a hard link, which a build that writes in place would change. */
static struct error *store(const char *home, const char *kind, const struct elf_file *file)
{
	SCOPED(fd_release) int fd = -1;
	g_autoptr(GError) refusal = NULL;
	size_t size = 0;
	const char *bytes = elf_rawfile(file->elf, &size);

	TRY(output_path_make(home, &fd));
	g_autofree char *path = io_fd_path(fd, kind);
	if (size > io_room(fd))
		return error_new("the disk of %s is nearly full", home);
	if (!g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
				      &refusal))
		return error_new("%s: %s", home, refusal->message);
	return NULL;
}

/* What objcopy --only-keep-debug leaves has the build id of its program, and none of the code. */
static bool is_debug_only(const struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		if (header.sh_flags & SHF_EXECINSTR)
			return header.sh_type == SHT_NOBITS;
	}
	return false;
}

/* Whether @id is in the cache. A link that could lead outside the cache does not count. */
static bool find_entry(const char *directory, const char *id, struct cache_entry *ret)
{
	g_autofree char *link = link_path(directory, id), *ending = g_strconcat("/", id, NULL);
	g_autofree char *target = g_file_read_link(link, NULL);

	if (!target || !g_str_has_prefix(target, UP_FROM_LINK "/") || !g_str_has_suffix(target, ending) ||
	    strstr(target + strlen(UP_FROM_LINK), "/../"))
		return false;
	ret->id = g_strdup(id);
	ret->path = g_strndup(target + strlen(UP_FROM_LINK),
			      strlen(target) - strlen(UP_FROM_LINK) - strlen(ending));
	return true;
}

static void cache_entry_clear(struct cache_entry *entry)
{
	g_free(entry->id);
	g_free(entry->path);
}

/* In perf's older cache layout, the entry is the file itself and not a directory. */
static struct error *clear_home(const char *home, const char *id)
{
	g_autofree char *parent = g_path_get_dirname(home);
	SCOPED(fd_release) int fd = -1;

	TRY(output_path_make(parent, &fd));
	if (g_file_test(home, G_FILE_TEST_IS_REGULAR))
		unlinkat(fd, id, 0);
	return NULL;
}

struct error *build_id_cache_add(const char *directory, const char *path, const struct binary *binary)
{
	struct build_id_text id = build_id_format(&binary->file->build_id);
	SCOPED(cache_entry_clear) struct cache_entry earlier = { 0 };

	if (!binary->file->build_id.size)
		return error_new("%s has no build id: link it with --build-id", path);
	bool is_known = find_entry(directory, id.hex, &earlier);
	g_autofree char *home = g_build_filename(directory, is_known ? earlier.path : path, id.hex, NULL);
	g_autofree char *link = link_path(directory, id.hex), *links = g_path_get_dirname(link);
	g_autofree char *target = g_build_filename(UP_FROM_LINK, path, id.hex, NULL);
	SCOPED(fd_release) int links_fd = -1;

	TRY(clear_home(home, id.hex));
	TRY(output_path_make(links, &links_fd));
	TRY(store(home, is_debug_only(binary->file) ? "debug" : "elf", binary->file));
	if (binary->debug && !is_debug_only(binary->file) &&
	    build_id_matches(&binary->debug->build_id, &binary->file->build_id))
		TRY(store(home, "debug", binary->debug));
	return is_known || !symlinkat(target, links_fd, id.hex + 2)
		       ? NULL
		       : error_from_errno(errno, "cannot make %s", link);
}

static int compare_ids(const void *left, const void *right)
{
	return strcmp(((const struct cache_entry *)left)->id, ((const struct cache_entry *)right)->id);
}

GArray *build_id_cache_list(const char *directory)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct cache_entry));

	g_array_set_clear_func(entries, (GDestroyNotify)cache_entry_clear);
	for (unsigned first = 0; first <= UINT8_MAX; first++) {
		g_autofree char *links = g_strdup_printf("%s/.build-id/%02x", directory, first);
		g_autoptr(GDir) listing = g_dir_open(links, 0, NULL);
		for (const char *rest; listing && (rest = g_dir_read_name(listing));) {
			g_autofree char *id = g_strdup_printf("%02x%s", first, rest);
			struct cache_entry entry;
			if (find_entry(directory, id, &entry))
				g_array_append_val(entries, entry);
		}
	}
	g_array_sort(entries, compare_ids);
	return entries;
}

struct error *build_id_cache_remove(const char *directory, const struct cache_entry *entry)
{
	static const char *const kinds[] = { "elf", "debug", "kallsyms", "vdso", "probes" };
	g_autofree char *parent = g_build_filename(directory, entry->path, NULL);
	g_autofree char *link = link_path(directory, entry->id), *links = g_path_get_dirname(link);
	SCOPED(fd_release) int parent_fd = -1, links_fd = -1;

	TRY(output_path_make(parent, &parent_fd));
	TRY(output_path_enter(links, &links_fd));
	g_autofree char *home = io_fd_path(parent_fd, entry->id);
	SCOPED(fd_release) int fd = open(home, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	for (size_t i = 0; fd >= 0 && i < G_N_ELEMENTS(kinds); i++)
		unlinkat(fd, kinds[i], 0);
	if (remove(home) && errno != ENOENT)
		return error_from_errno(errno, "cannot remove %s/%s", parent, entry->id);
	return unlinkat(links_fd, entry->id + 2, 0) ? error_from_errno(errno, "cannot remove %s", link)
						    : NULL;
}
