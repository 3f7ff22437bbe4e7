#include "host/record/periods/period_dir.h"

#include "host/base/caller.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/base/output_path.h"
#include "host/record/periods/period_order.h"
#include "host/system/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"

/* The plain files of this user or sudo's caller whose names are @before, what @pattern matches and @after. */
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
		    (status.st_uid == geteuid() || caller_is(status.st_uid)))
			g_ptr_array_add(names, g_strdup(name));
	}
	return names;
}

/* A draft's name has its writer's pid, which another program may have by now. */
static void remove_dead_drafts(const struct period_dir *dir)
{
	g_autofree char *own_comm = procfs_comm(getpid());
	g_autofree char *before = g_strconcat(".", dir->prefix, NULL);
	g_autoptr(GPtrArray) names = list_own(dir, before, DRAFT_PATTERN, "");

	for (size_t i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		g_autofree char *comm =
			procfs_comm((int32_t)g_ascii_strtoll(name + strlen(before), NULL, 10));
		if (g_strcmp0(comm, own_comm))
			unlinkat(dir->fd, name, 0);
	}
}

static void remove_oldest(const struct period_dir *dir, const struct period_order *order)
{
	g_autoptr(GPtrArray) names = list_own(dir, dir->prefix, PERIOD_TIME_PATTERN, dir->ending);

	period_order_sort(order, names);
	for (size_t i = 0; dir->keep && names->len - i > dir->keep; i++)
		unlinkat(dir->fd, names->pdata[i], 0);
}

static bool is_same_file(int fd, int other_fd)
{
	struct stat one, other;

	return !fstat(fd, &one) && !fstat(other_fd, &other) && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

struct error *period_dir_follow(struct period_dir *dir)
{
	SCOPED(draft_deinit) struct draft trial = { 0 };
	int fd;

	TRY(output_path_make_for_caller(dir->path, &fd));
	if (is_same_file(fd, dir->fd)) {
		close(fd);
		return NULL;
	}
	fd_release(&dir->fd);
	fd_release(&dir->lock_fd);
	dir->fd = fd;
	dir->lock_fd = dir->leaves_lock ? -1 : openat(dir->fd, ".", O_RDONLY | O_CLOEXEC);
	if (dir->lock_fd >= 0 && flock(dir->lock_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		close(fd_take(&dir->lock_fd));
		return error_new("another kvmprof is recording into %s", dir->path);
	}
	return period_dir_draft(dir, &trial);
}

struct error *period_dir_init(struct period_dir *dir, const char *path, const char *ending, uint64_t keep)
{
	*dir = (struct period_dir){ -1,	 -1, path, ending, g_strdup_printf("kvmprof-%s-", g_get_host_name()),
				    keep };
	g_strcanon(dir->prefix, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
	return period_dir_follow(dir);
}

void period_dir_deinit(struct period_dir *dir)
{
	if (dir->lock_fd >= 0)
		remove_dead_drafts(dir);
	fd_release(&dir->lock_fd);
	fd_release(&dir->fd);
	g_free(dir->prefix);
}

void period_dir_leave_lock(struct period_dir *dir)
{
	close(fd_take(&dir->lock_fd));
	dir->leaves_lock = true;
}

struct error *period_dir_draft(const struct period_dir *dir, struct draft *draft)
{
	remove_dead_drafts(dir);
	return draft_init(draft, dir->fd, dir->prefix, dir->path);
}

/* A run that restarts at once, or a clock that has stepped back, finds a name taken, and takes the next
 * second's. */
static char *choose_name(const struct period_dir *dir, uint64_t start_ns)
{
	int64_t start_us = g_get_real_time() - (int64_t)(now_ns() - start_ns) / 1000;

	for (int64_t start_s = start_us / G_USEC_PER_SEC;; start_s++) {
		g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc(start_s);
		g_autofree char *time = g_date_time_format(start, TIME_FORMAT);
		g_autofree char *name = g_strconcat(dir->prefix, time, dir->ending, NULL);
		if (fstatat(dir->fd, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW))
			return TAKE(name);
	}
}

/* The order's lock keeps two periods from choosing one name. */
static struct error *publish(const struct period_dir *dir, struct draft *draft, uint64_t start_ns,
			     char **ret_path)
{
	g_autofree char *order_name = g_strconcat(".", dir->prefix, "order", NULL);
	SCOPED(period_order_deinit) struct period_order order;

	TRY(error_wrap(period_order_init(&order, dir->fd, order_name), "%s", dir->path));
	g_autofree char *name = choose_name(dir, start_ns);
	/* The order is written first: a period that a crash left out of it would count as the oldest. */
	SCOPED(error_release) struct error *unordered = period_order_add(&order, name, start_ns);
	TRY(draft_commit(draft, name));
	caller_give(draft->fd);
	TRY(error_wrap(TAKE(unordered), "%s/%s", dir->path, order_name));
	SCOPED(fd_release) int readable = openat(dir->fd, ".", O_RDONLY | O_CLOEXEC);
	if (readable >= 0 && fsync(readable) && errno != EINVAL)
		return error_from_errno(errno, "cannot write in %s", dir->path);
	remove_oldest(dir, &order);
	*ret_path = g_build_filename(dir->path, name, NULL);
	return NULL;
}

static struct error *copy_draft(const struct draft *from, const struct draft *to)
{
	off_t offset = 0;

	if (io_room(to->fd) < (uint64_t)lseek(from->fd, 0, SEEK_END))
		return error_new("the disk of %s is nearly full", to->path);
	for (ssize_t sent = 1; sent;) {
		if ((sent = TEMP_FAILURE_RETRY(sendfile(to->fd, from->fd, &offset, INT32_MAX))) < 0)
			return error_from_errno(errno, "cannot write in %s", to->path);
	}
	return NULL;
}

/* The directory may have been moved, removed or mounted over during the period. */
struct error *period_dir_publish(const struct period_dir *dir, struct draft *draft, uint64_t start_ns,
				 char **ret_path)
{
	SCOPED(fd_release) int fd = -1;
	SCOPED(draft_deinit) struct draft copy = { 0 };
	struct period_dir current = *dir;

	TRY(output_path_make_for_caller(dir->path, &fd));
	if (is_same_file(fd, draft->dir_fd))
		return publish(dir, draft, start_ns, ret_path);
	current.fd = fd;
	TRY(period_dir_draft(&current, &copy));
	TRY(copy_draft(draft, &copy));
	return publish(&current, &copy, start_ns, ret_path);
}
