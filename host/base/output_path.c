#include "host/base/output_path.h"

#include "host/base/caller.h"
#include "host/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
	MOST_LINKS = 40,
	DIRECTORY_FLAGS = O_PATH | O_DIRECTORY,
};

enum goal {
	OPEN_LAST,
	MAKE_DIRECTORIES,
	MAKE_CALLERS_DIRECTORIES,
	LOCATE_FILE,
};

struct walk {
	const char *path; /* For messages. */
	int last_flags;
	enum goal goal;
	/* When LOCATE_FILE ends at a file, this gets its name and @fd stays its directory. */
	char **file_name;
	int fd;
	GString *rest;
	unsigned links;
};

static void walk_deinit(struct walk *walk)
{
	fd_release(&walk->fd);
	g_string_free(walk->rest, TRUE);
}

static struct error *move_to(struct walk *walk, int fd)
{
	if (fd < 0)
		return error_from_errno(errno, "cannot write %s%s",
					walk->last_flags & O_DIRECTORY ? "in " : "", walk->path);
	fd_release(&walk->fd);
	walk->fd = fd;
	return NULL;
}

static bool is_trusted(uid_t owner)
{
	return !owner || owner == geteuid() || caller_is(owner);
}

/* Only the kernel can follow the links in /proc, such as the one that /dev/stdout leads to. */
static struct error *follow(struct walk *walk, int link, const char *name, int flags)
{
	char target[PATH_MAX] = { 0 };
	struct statfs system;

	if (!fstatfs(link, &system) && system.f_type == PROC_SUPER_MAGIC)
		return move_to(walk, openat(walk->fd, name, flags, 0600));
	errno = ELOOP;
	if (++walk->links > MOST_LINKS || readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return move_to(walk, -1);
	g_string_prepend(walk->rest, target);
	return *target == '/' ? move_to(walk, open("/", DIRECTORY_FLAGS | O_CLOEXEC)) : NULL;
}

/*
 * Whoever can write to the parent could swap one of root's directories in after mkdirat(), so only an empty
 * directory is given to sudo's caller.
 */
static struct error *make_directory(struct walk *walk, const char *name)
{
	bool is_new = !mkdirat(walk->fd, name, 0700);

	TRY(move_to(walk, is_new || errno == EEXIST
				  ? openat(walk->fd, name, DIRECTORY_FLAGS | O_CLOEXEC | O_NOFOLLOW)
				  : -1));
	if (!is_new || walk->goal != MAKE_CALLERS_DIRECTORIES)
		return NULL;
	g_autofree char *path = io_fd_path(walk->fd, NULL);
	g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
	if (entries && !g_dir_read_name(entries))
		caller_give(walk->fd);
	return NULL;
}

static struct error *step(struct walk *walk)
{
	size_t start = strspn(walk->rest->str, "/"), length = strcspn(walk->rest->str + start, "/");
	g_autofree char *name = length ? g_strndup(walk->rest->str + start, length) : g_strdup(".");
	struct stat status;

	g_string_erase(walk->rest, 0, (gssize)(start + length));
	int flags = (walk->rest->len ? DIRECTORY_FLAGS : walk->last_flags) | O_CLOEXEC;
	SCOPED(fd_release) int entry = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	bool exists = entry >= 0 && !fstat(entry, &status);
	if (walk->goal == LOCATE_FILE && !walk->rest->len &&
	    (exists ? S_ISREG(status.st_mode) : errno == ENOENT)) {
		*walk->file_name = TAKE(name);
		return NULL;
	}
	if (!exists && (walk->goal == MAKE_DIRECTORIES || walk->goal == MAKE_CALLERS_DIRECTORIES))
		return make_directory(walk, name);
	if (!exists || !S_ISLNK(status.st_mode))
		return move_to(walk, openat(walk->fd, name, flags | O_NOFOLLOW, 0600));
	if (!is_trusted(status.st_uid))
		return error_new("cannot write to %s: %s is another user's symbolic link. Give the path that "
				 "it leads to",
				 walk->path, name);
	return follow(walk, entry, name, flags);
}

static struct error *resolve(const char *path, int last_flags, enum goal goal, int *ret, char **ret_name)
{
	SCOPED(walk_deinit)
	struct walk walk = { path, last_flags, goal, ret_name, -1, g_string_new(path) };

	errno = ENOENT;
	TRY(move_to(&walk, *path ? open(*path == '/' ? "/" : ".", DIRECTORY_FLAGS | O_CLOEXEC) : -1));
	while (walk.rest->len)
		TRY(step(&walk));
	*ret = fd_take(&walk.fd);
	return NULL;
}

struct error *output_path_enter(const char *path, int *ret)
{
	return resolve(path, DIRECTORY_FLAGS, OPEN_LAST, ret, NULL);
}

struct error *output_path_make(const char *path, int *ret)
{
	return resolve(path, DIRECTORY_FLAGS, MAKE_DIRECTORIES, ret, NULL);
}

struct error *output_path_make_for_caller(const char *path, int *ret)
{
	return resolve(path, DIRECTORY_FLAGS, MAKE_CALLERS_DIRECTORIES, ret, NULL);
}

struct error *output_path_locate(const char *path, int *ret_dir, char **ret_name)
{
	SCOPED(fd_release) int fd = -1;

	*ret_name = NULL;
	TRY(resolve(path, O_PATH, LOCATE_FILE, &fd, ret_name));
	*ret_dir = *ret_name ? fd_take(&fd) : -1;
	return NULL;
}

struct error *output_path_open(const char *path, int flags, int *ret)
{
	struct stat status;

	if (!stat(path, &status) && S_ISBLK(status.st_mode))
		return error_new("%s is a block device, which may be a guest's disk", path);
	return resolve(path, O_WRONLY | O_NOCTTY | flags, OPEN_LAST, ret, NULL);
}
