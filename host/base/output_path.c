#include "host/base/output_path.h"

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

struct walk {
	const char *path; /* For messages. */
	int last_flags;
	bool makes_directories;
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
	const char *caller = g_getenv("SUDO_UID");

	return !owner || owner == geteuid() || (caller && owner == g_ascii_strtoull(caller, NULL, 10));
}

/* Only the kernel can follow the links in /proc, such as the one that /dev/stdout leads to. */
static struct error *follow(struct walk *walk, int link, const char *name, int flags)
{
	char target[PATH_MAX] = { 0 };
	struct statfs system;

	if (!fstatfs(link, &system) && system.f_type == PROC_SUPER_MAGIC)
		return move_to(walk, openat(walk->fd, name, flags, 0666));
	errno = ELOOP;
	if (++walk->links > MOST_LINKS || readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return move_to(walk, -1);
	g_string_prepend(walk->rest, target);
	return *target == '/' ? move_to(walk, open("/", DIRECTORY_FLAGS | O_CLOEXEC)) : NULL;
}

static struct error *step(struct walk *walk)
{
	size_t start = strspn(walk->rest->str, "/"), length = strcspn(walk->rest->str + start, "/");
	g_autofree char *name = length ? g_strndup(walk->rest->str + start, length) : g_strdup(".");
	struct stat status;

	g_string_erase(walk->rest, 0, (gssize)(start + length));
	int flags = (walk->rest->len ? DIRECTORY_FLAGS : walk->last_flags) | O_CLOEXEC;
	SCOPED(fd_release) int entry = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (entry < 0 && walk->makes_directories && mkdirat(walk->fd, name, 0700) && errno != EEXIST)
		return move_to(walk, -1);
	if (entry < 0 || fstat(entry, &status) || !S_ISLNK(status.st_mode))
		return move_to(walk, openat(walk->fd, name, flags | O_NOFOLLOW, 0666));
	if (!is_trusted(status.st_uid))
		return error_new("cannot write to %s: %s is another user's symbolic link. Give the path that "
				 "it leads to",
				 walk->path, name);
	return follow(walk, entry, name, flags);
}

static struct error *resolve(const char *path, int last_flags, bool makes_directories, int *ret)
{
	SCOPED(walk_deinit)
	struct walk walk = { path, last_flags, makes_directories, -1, g_string_new(path) };

	errno = ENOENT;
	TRY(move_to(&walk, *path ? open(*path == '/' ? "/" : ".", DIRECTORY_FLAGS | O_CLOEXEC) : -1));
	while (walk.rest->len)
		TRY(step(&walk));
	*ret = fd_take(&walk.fd);
	return NULL;
}

struct error *output_path_enter(const char *path, int *ret)
{
	return resolve(path, DIRECTORY_FLAGS, false, ret);
}

struct error *output_path_make(const char *path, int *ret)
{
	return resolve(path, DIRECTORY_FLAGS, true, ret);
}

struct error *output_path_open(const char *path, int flags, int *ret)
{
	struct stat status;

	if (!stat(path, &status) && S_ISBLK(status.st_mode))
		return error_new("%s is a block device, which may be a guest's disk", path);
	return resolve(path, O_WRONLY | O_NOCTTY | flags, false, ret);
}
