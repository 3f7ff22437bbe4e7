#include "host/record/period_dir.h"

#include "host/base/io.h"
#include "host/base/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"
#define TIME_PATTERN "[0-9]{8}T[0-9]{6}Z"
#define DRAFT_FORMAT ".%s%d.%08x.draft"
#define DRAFT_PATTERN "[0-9]+\\.[0-9a-f]{8}\\.draft"

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* This user's plain files whose names are @before, what @pattern matches and @after; sorted. */
static GPtrArray *list_own(const struct period_dir *dir, const char *before, const char *pattern,
			   const char *after)
{
	g_autofree char *whole = g_strdup_printf("^\\Q%s\\E%s\\Q%s\\E\\z", before, pattern, after);
	g_autoptr(GRegex) regex = g_regex_new(whole, G_REGEX_RAW, 0, NULL);
	g_autofree char *path = io_fd_path(dir->fd, NULL);
	g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	struct stat status;

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		if (g_regex_match(regex, name, 0, NULL) &&
		    !fstatat(dir->fd, name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode) &&
		    status.st_uid == geteuid())
			g_ptr_array_add(names, g_strdup(name));
	}
	g_ptr_array_sort(names, compare_names);
	return names;
}

static void remove_drafts(const struct period_dir *dir, bool only_of_the_dead)
{
	g_autofree char *before = g_strconcat(".", dir->prefix, NULL);
	g_autoptr(GPtrArray) names = list_own(dir, before, DRAFT_PATTERN, "");

	for (size_t i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		if (!only_of_the_dead || kill((pid_t)g_ascii_strtoll(name + strlen(before), NULL, 10), 0))
			unlinkat(dir->fd, name, 0);
	}
}

/* @newest, which may be NULL, stays even if the clock has been set back. */
static void remove_oldest(const struct period_dir *dir, const char *newest)
{
	g_autoptr(GPtrArray) names = list_own(dir, dir->prefix, TIME_PATTERN, dir->ending);

	for (size_t i = 0, left = names->len; dir->keep && left > dir->keep; i++) {
		if (g_strcmp0(names->pdata[i], newest)) {
			unlinkat(dir->fd, names->pdata[i], 0);
			left--;
		}
	}
}

struct error *period_dir_init(struct period_dir *dir, const char *path, const char *ending, uint64_t keep)
{
	*dir = (struct period_dir){ -1,	 -1, path, ending, g_strdup_printf("kvmprof-%s-", g_get_host_name()),
				    keep };
	g_strcanon(dir->prefix, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
	TRY(output_path_make(path, &dir->fd));
	dir->lock_fd = openat(dir->fd, ".", O_RDONLY | O_CLOEXEC);
	if (flock(dir->lock_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return error_new("another kvmprof is recording into %s", path);
	remove_drafts(dir, false);
	remove_oldest(dir, NULL);
	return NULL;
}

void period_dir_deinit(struct period_dir *dir)
{
	if (dir->lock_fd >= 0)
		remove_drafts(dir, true);
	fd_release(&dir->lock_fd);
	fd_release(&dir->fd);
	g_free(dir->prefix);
}

void period_dir_leave_lock(struct period_dir *dir)
{
	close(fd_take(&dir->lock_fd));
}

struct error *draft_init(struct draft *draft, const struct period_dir *dir)
{
	*draft = (struct draft){ openat(dir->fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600), dir };
	if (draft->fd < 0 && errno == EOPNOTSUPP) {
		remove_drafts(dir, true);
		draft->name = g_strdup_printf(DRAFT_FORMAT, dir->prefix, getpid(), g_random_int());
		draft->fd = openat(dir->fd, draft->name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	}
	return draft->fd < 0 ? error_from_errno(errno, "cannot write in %s", dir->path) : NULL;
}

void draft_deinit(struct draft *draft)
{
	if (draft->fd >= 0) {
		close(fd_take(&draft->fd));
		if (draft->name)
			unlinkat(draft->dir->fd, draft->name, 0);
	}
	g_clear_pointer(&draft->name, g_free);
}

/* Returns an errno, or 0. Network file systems have no rename that refuses to replace. */
static int give_name(const struct draft *draft, const char *name)
{
	g_autofree char *path = io_fd_path(draft->fd, NULL);
	int dir_fd = draft->dir->fd;

	if (!draft->name)
		return linkat(AT_FDCWD, path, dir_fd, name, AT_SYMLINK_FOLLOW) ? errno : 0;
	if (!fstatat(dir_fd, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW))
		return EEXIST;
	return renameat(dir_fd, draft->name, dir_fd, name) ? errno : 0;
}

/* A run that restarts at once may find its name taken, and takes the next second's. */
struct error *draft_publish(struct draft *draft, int64_t start_s, char **ret_path)
{
	const struct period_dir *dir = draft->dir;
	int code = fsync(draft->fd) ? errno : EEXIST;

	for (; code == EEXIST; start_s++) {
		g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc(start_s);
		g_autofree char *time = g_date_time_format(start, TIME_FORMAT);
		g_autofree char *name = g_strconcat(dir->prefix, time, dir->ending, NULL);
		if (!(code = give_name(draft, name))) {
			remove_oldest(dir, name);
			*ret_path = g_build_filename(dir->path, name, NULL);
		}
	}
	return code ? error_from_errno(code, "cannot write in %s", dir->path) : NULL;
}
