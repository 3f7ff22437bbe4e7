#include "guestmount/snapshot.h"

#include "host/base/io.h"
#include "host/base/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

const char *const snapshot_kernel_files[] = { "/proc/kallsyms", "/proc/modules", "/proc/version",
					      "/sys/kernel/notes", NULL };

struct snapshot {
	struct file_source source;
	GHashTable *files;
};

static GHashTable *files_of(const struct file_source *source)
{
	return ((const struct snapshot *)source)->files;
}

static struct error *write_bytes(int fd, GBytes *content)
{
	return io_write_all(fd, g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

static struct error *snapshot_open(const struct file_source *source, const char *path, int *ret)
{
	GBytes *content = g_hash_table_lookup(files_of(source), path);
	SCOPED(fd_release) int fd = content ? memfd_create("snapshot", MFD_CLOEXEC) : -1;

	if (fd < 0)
		return error_from_errno(content ? errno : ENOENT, "cannot open %s%s", source->label, path);
	TRY(write_bytes(fd, content));
	lseek(fd, 0, SEEK_SET);
	*ret = fd_take(&fd);
	return NULL;
}

static struct error *snapshot_list(const struct file_source *source, const char *path, GPtrArray **ret)
{
	return error_from_errno(ENOENT, "cannot list %s%s", source->label, path);
}

static void snapshot_destroy(struct file_source *source)
{
	g_hash_table_unref(files_of(source));
	g_free(source->label);
	g_free(source);
}

struct file_source *snapshot_create(const char *label)
{
	static const struct file_source_methods methods = { .open = snapshot_open,
							    .list = snapshot_list,
							    .destroy = snapshot_destroy };
	struct snapshot *snapshot = g_new(struct snapshot, 1);

	*snapshot = (struct snapshot){
		{ &methods, g_strdup(label) },
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref),
	};
	return &snapshot->source;
}

void snapshot_add(struct file_source *snapshot, const char *path, GBytes *content)
{
	g_hash_table_insert(files_of(snapshot), g_strdup(path), content);
}

GBytes *snapshot_get(const struct file_source *snapshot, const char *path)
{
	return g_hash_table_lookup(files_of(snapshot), path);
}

static int enter_new_directory(int parent_fd, const char *name)
{
	if (mkdirat(parent_fd, name, 0700) && errno != EEXIST)
		return -1;
	return openat(parent_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* No link in it is followed, whoever owns it: the directory may be a guest's own files, mounted. */
static struct error *write_file(const char *directory, const char *path, GBytes *content)
{
	g_autofree char *tree = g_path_get_dirname(directory), *own_name = g_path_get_basename(directory);
	g_autofree char *inside = g_strconcat(own_name, path, NULL);
	g_auto(GStrv) names = g_strsplit(inside, "/", -1);
	SCOPED(fd_release) int parent = -1;
	char **name = names;

	TRY(output_path_enter(tree, &parent));
	for (; parent >= 0 && name[1]; name++) {
		SCOPED(fd_release) int above = parent;
		parent = enter_new_directory(above, *name);
	}
	SCOPED(fd_release)
	int fd = parent < 0 || (unlinkat(parent, *name, 0) && errno != ENOENT)
			 ? -1
			 : openat(parent, *name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_from_errno(errno, "cannot write %s%s", directory, path);
	return error_wrap(write_bytes(fd, content), "%s%s", directory, path);
}

struct error *snapshot_write(const struct file_source *snapshot, const char *directory)
{
	GHashTableIter files;
	void *path, *content;

	g_hash_table_iter_init(&files, files_of(snapshot));
	while (g_hash_table_iter_next(&files, &path, &content))
		TRY(write_file(directory, path, content));
	return NULL;
}
