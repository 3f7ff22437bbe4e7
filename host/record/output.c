#include "host/record/output.h"

#include "host/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
	LEAST_ROOM = 64 << 10,
	MOST_UNREAD = 512 << 20,
};

/* Such links are the shell's, for its pipes. */
static bool names_descriptor(const char *path)
{
	return g_str_has_prefix(path, "/dev/fd/") || g_str_has_prefix(path, "/proc/") ||
	       g_str_equal(path, "/dev/stdout");
}

static bool is_trusted(uid_t owner)
{
	const char *caller = g_getenv("SUDO_UID");

	return !owner || owner == geteuid() || (caller && owner == g_ascii_strtoull(caller, NULL, 10));
}

struct error *output_check_directory(const char *directory)
{
	for (const char *end = directory; *end;) {
		end = strchrnul(end + 1, '/');
		g_autofree char *step = g_strndup(directory, (size_t)(end - directory));
		struct stat status;
		if (!lstat(step, &status) && S_ISLNK(status.st_mode) && !is_trusted(status.st_uid))
			return error_new(
				"%s is another user's symbolic link: give -o the path that it leads to",
				step);
	}
	return NULL;
}

static struct error *open_stream(struct output *output)
{
	bool standard = g_str_equal(output->path, "-");
	struct stat status;

	if (!stat(output->path, &status) && S_ISBLK(status.st_mode))
		return error_new("%s is a block device, which may be a guest's disk", output->path);
	output->pipe = true;
	output->fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
			      : open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY |
							   (names_descriptor(output->path) ? 0 : O_NOFOLLOW));
	if (output->fd < 0)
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

struct error *output_init(struct output *output, const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);

	*output = (struct output){ .fd = -1, .path = path };
	TRY(output_check_directory(directory));
	if (is_stream(path))
		return open_stream(output);

	g_autofree char *draft = g_build_filename(directory, ".kvmprof.XXXXXX", NULL);
	output->fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);
	if (output->fd < 0)
		return error_from_errno(errno, "cannot write %s", path);
	output->draft_path = TAKE(draft);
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

void output_deinit(struct output *output)
{
	if (output->draft_path)
		unlink(output->draft_path);
	g_free(output->draft_path);
	fd_release(&output->fd);
}

struct error *output_commit(struct output *output)
{
	g_autofree char *old_path = g_strconcat(output->path, ".old", NULL);

	if (!output->draft_path)
		return NULL;
	if (rename(output->path, old_path) && errno != ENOENT)
		return error_from_errno(errno, "cannot keep %s as %s", output->path, old_path);
	if (rename(output->draft_path, output->path))
		return error_from_errno(errno, "cannot write %s", output->path);
	g_clear_pointer(&output->draft_path, g_free);
	return NULL;
}

uint64_t output_room(const struct output *output)
{
	struct stat status;
	if (fstat(output->fd, &status) || !S_ISREG(status.st_mode))
		return UINT64_MAX;
	return output->is_live ? (uint64_t)MAX(MOST_UNREAD - status.st_blocks * 512, 0) : io_room(output->fd);
}
