#include "host/base/directory_source.h"

#include "host/base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

enum {
	MAX_ENTRIES = 1 << 20
};

struct directory {
	struct file_source source;
	int root_fd;
};

static int root_of(const struct file_source *source)
{
	return ((const struct directory *)source)->root_fd;
}

/* The kernel resolves links and ".." as if the directory were "/". */
static int open_inside(const struct file_source *source, const char *path, int flags)
{
	struct open_how how = { .flags = flags | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd, tries = 8;

	do /* EAGAIN means that a rename somewhere raced with the walk. */
		fd = (int)syscall(SYS_openat2, root_of(source), path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN && --tries);
	return fd;
}

static struct error *open_error(const struct file_source *source, const char *path)
{
	return error_from_errno(errno, "cannot open %s%s", source->label, path);
}

static struct error *directory_open(const struct file_source *source, const char *path, int *ret)
{
	SCOPED(fd_release) int handle = open_inside(source, path, O_PATH);

	*ret = handle < 0 ? -1 : io_open_regular(handle);
	if (*ret < 0 && errno == ENODEV)
		return error_new("%s%s is not a regular file", source->label, path);
	return *ret < 0 ? open_error(source, path) : NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct error *directory_list(const struct file_source *source, const char *path, GPtrArray **ret)
{
	SCOPED(fd_release) int fd = open_inside(source, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir)
		return open_error(source, path);
	fd_take(&fd);
	*ret = g_ptr_array_new_with_free_func(g_free);
	for (const struct dirent *entry; (*ret)->len < MAX_ENTRIES && (entry = readdir(dir));) {
		if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
			g_ptr_array_add(*ret, g_strdup(entry->d_name));
	}
	closedir(dir);
	g_ptr_array_sort(*ret, compare_names);
	return NULL;
}

/* The entries of a --guestmount directory are the user's own, and often links to mounts elsewhere. */
static struct error *directory_enter(const struct file_source *source, const char *name,
				     struct file_source **ret)
{
	g_autofree char *path = g_strconcat(source->label, "/", name, NULL);
	return directory_source_create(path, ret);
}

static void directory_destroy(struct file_source *source)
{
	close(root_of(source));
	g_free(source->label);
	g_free(source);
}

static const struct file_source_methods methods = {
	.open = directory_open,
	.list = directory_list,
	.enter = directory_enter,
	.destroy = directory_destroy,
};

struct error *directory_source_create(const char *path, struct file_source **ret)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "cannot open the directory %s", path);

	size_t length = strlen(path);
	while (length && path[length - 1] == '/')
		length--;
	struct directory *directory = g_new(struct directory, 1);
	*directory = (struct directory){ { &methods, g_strndup(path, length) }, fd };
	*ret = &directory->source;
	return NULL;
}
