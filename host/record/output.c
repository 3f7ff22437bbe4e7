#include "host/record/output.h"

#include "host/base/caller.h"
#include "host/base/io.h"
#include "host/base/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define OLD_ENDING ".old"

enum {
	HASH_DIGITS = 15, /* They fit a file offset. */
	LEAST_ROOM = 64 << 10,
	MOST_UNREAD = 512 << 20,
};

/* Such links are the shell's, for its pipes. */
static bool names_descriptor(const char *path)
{
	return g_str_has_prefix(path, "/dev/fd/") || g_str_has_prefix(path, "/proc/") ||
	       g_str_equal(path, "/dev/stdout");
}

static struct error *open_stream(struct output *output)
{
	output->pipe = true;
	if (!g_str_equal(output->path, "-"))
		TRY(output_path_open(output->path, 0, &output->fd));
	else if ((output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_from_errno(errno, "cannot write %s", output->path);
	return isatty(output->fd) ? error_new("a recording cannot be written to a terminal") : NULL;
}

/* Any other link is replaced, never written through. */
static bool is_stream(const char *path)
{
	struct stat status;

	return g_str_equal(path, "-") || names_descriptor(path) ||
	       (!lstat(path, &status) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode));
}

static struct error *check_room(const struct output *output)
{
	if (output_room(output) >= LEAST_ROOM)
		return NULL;
	return error_new(
		"the disk of %s is nearly full, and a full disk can pause guests. Give -o a path on another",
		output->path);
}

/*
 * A name is claimed by a lock on one byte of its directory, which needs no file and ends with the process. A
 * directory takes only shared locks, so each recorder takes its own first and then looks for another's.
 */
static bool claim_name(int fd, const char *name, const char *ending)
{
	g_autofree char *whole = g_strconcat(name, ending, NULL),
			*hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);

	hash[HASH_DIGITS] = '\0';
	struct flock lock = { F_RDLCK, SEEK_SET, g_ascii_strtoll(hash, NULL, 16), 1 };
	fcntl(fd, F_OFD_SETLK, &lock);
	lock.l_type = F_WRLCK;
	return fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type == F_UNLCK;
}

static struct error *claim_names(struct output *output, int directory_fd)
{
	g_autofree char *name = g_path_get_basename(output->path);

	output->claim_fd = openat(directory_fd, ".", O_RDONLY | O_CLOEXEC);
	output->is_claimed = true;
	if (claim_name(output->claim_fd, name, "") && claim_name(output->claim_fd, name, OLD_ENDING))
		return NULL;
	return error_new("another kvmprof is recording to %s: wait for it, or give -o another name",
			 output->path);
}

struct error *output_init(struct output *output, const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);

	*output = (struct output){ .fd = -1, .path = path };
	if (is_stream(path))
		return open_stream(output);

	SCOPED(fd_release) int directory_fd = -1;
	TRY(output_path_enter(directory, &directory_fd));
	TRY(claim_names(output, directory_fd));
	g_autofree char *draft = io_fd_path(directory_fd, ".kvmprof.XXXXXX");
	output->fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);
	if (output->fd < 0)
		return error_from_errno(errno, "cannot write %s", path);
	output->draft_path = TAKE(draft);
	output->directory_fd = fd_take(&directory_fd);
	return check_room(output);
}

struct error *output_init_draft(struct output *output, int fd, const char *path)
{
	*output = (struct output){ .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0), .path = path };
	return output->fd < 0 ? error_from_errno(errno, "cannot write %s", path) : check_room(output);
}

void output_init_live(struct output *output, int fd)
{
	*output = (struct output){ fd, .pipe = true, .is_live = true };
}

/* Root reads the file back until now, so only now may another user change it. A forked helper may share the
 * claim's descriptor, so closing it is not enough. */
void output_finish(struct output *output)
{
	if (!output->is_claimed)
		return;
	if (output->fd >= 0 && !output->draft_path)
		caller_give(output->fd);
	fcntl(output->claim_fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
	fd_release(&output->claim_fd);
	output->is_claimed = false;
}

void output_deinit(struct output *output)
{
	output_finish(output);
	if (output->draft_path) {
		unlink(output->draft_path);
		close(output->directory_fd);
	}
	g_free(output->draft_path);
	fd_release(&output->fd);
}

struct error *output_commit(struct output *output)
{
	if (!output->draft_path)
		return NULL;
	g_autofree char *name = g_path_get_basename(output->path),
			*old_name = g_strconcat(name, OLD_ENDING, NULL);
	if (renameat(output->directory_fd, name, output->directory_fd, old_name) && errno != ENOENT)
		return error_from_errno(errno, "cannot keep %s as %s.old", output->path, output->path);
	if (renameat(AT_FDCWD, output->draft_path, output->directory_fd, name))
		return error_from_errno(errno, "cannot write %s", output->path);
	g_clear_pointer(&output->draft_path, g_free);
	close(output->directory_fd);
	return NULL;
}

uint64_t output_room(const struct output *output)
{
	struct stat status;
	if (fstat(output->fd, &status) || !S_ISREG(status.st_mode))
		return UINT64_MAX;
	return output->is_live ? (uint64_t)MAX(MOST_UNREAD - status.st_blocks * 512, 0) : io_room(output->fd);
}
