#include "host/symbols/dwarf/source_files.h"

#include "host/base/io.h"

#include <linux/magic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
	LARGEST_FILE = 32 << 20,
	LONGEST_LINE = 500,
	TAB_WIDTH = 4,
};

struct source_files {
	const struct file_source *tree;
	GHashTable *known; /* By root and path. NULL for one that cannot be had. */
};

static void source_file_destroy(void *pointer)
{
	struct source_file *file = pointer;

	if (!file)
		return;
	g_bytes_unref(file->content);
	g_array_unref(file->line_starts);
	g_free(file);
}

struct source_files *source_files_create(const struct file_source *tree)
{
	struct source_files files = { tree, g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								  source_file_destroy) };

	return g_memdup2(&files, sizeof(files));
}

void source_files_destroy(struct source_files *files)
{
	g_hash_table_unref(files->known);
	g_free(files);
}

/* The kernel's own files pass for regular ones, but reading one can block or have effects. */
static bool is_made_by_kernel(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) || system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
	       system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
}

static struct source_file *read_file(const struct file_source *root, const char *path)
{
	SCOPED(fd_release) int fd = -1;
	struct source_file file = { 0 };
	struct stat status;
	size_t size;

	if (!root || error_discard(root->methods->open(root, path, &fd)) || fstat(fd, &status) ||
	    !status.st_size || status.st_size > LARGEST_FILE || is_made_by_kernel(fd) ||
	    error_discard(io_read_all(fd, LARGEST_FILE, &file.content)))
		return NULL;
	const char *text = g_bytes_get_data(file.content, &size);
	file.modified = status.st_mtime;
	file.line_starts = g_array_new(FALSE, FALSE, sizeof(size_t));
	for (size_t at = 0; at <= size; at++) {
		if (!at || at == size || text[at - 1] == '\n')
			g_array_append_val(file.line_starts, at);
	}
	return g_memdup2(&file, sizeof(file));
}

const struct source_file *source_files_open(struct source_files *files, const struct file_source *root,
					    const char *path)
{
	g_autofree char *key = g_strdup_printf("%p %s", (const void *)root, path);
	struct source_file *file = NULL;

	if (g_hash_table_lookup_extended(files->known, key, NULL, (void **)&file))
		return file;
	for (const char *rest = path; files->tree && rest && !file;
	     rest = *rest ? strchr(rest + 1, '/') : NULL)
		file = read_file(files->tree, rest);
	if (!file && g_path_is_absolute(path))
		file = read_file(root, path);
	g_hash_table_insert(files->known, TAKE(key), file);
	return file;
}

char *source_file_line(const struct source_file *file, int number)
{
	if (number < 1 || (size_t)number >= file->line_starts->len)
		return NULL;
	const char *text = g_bytes_get_data(file->content, NULL);
	const size_t *starts = &g_array_index(file->line_starts, size_t, number - 1);
	GString *line = g_string_new(NULL);

	for (size_t at = starts[0]; at < starts[1] && line->len < LONGEST_LINE; at++) {
		if (text[at] == '\t')
			g_string_append_printf(line, "%*s", (int)(TAB_WIDTH - line->len % TAB_WIDTH), "");
		else
			g_string_append_c(line, text[at]);
	}
	return g_strchomp(g_string_free(line, FALSE));
}
