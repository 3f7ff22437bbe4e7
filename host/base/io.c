#include "host/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
	READ_STEP = 1 << 16,
	MOST_KEPT_FREE = 512 << 20,
};

struct error *io_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done)));
		if (got < 0)
			return error_from_errno(errno, "cannot read at offset %" PRIu64, offset + done);
		if (!got)
			return error_new("the file ends at offset %" PRIu64, offset + done);
		done += (size_t)got;
	}
	return NULL;
}

struct error *io_read_all(int fd, size_t limit, GBytes **ret)
{
	g_autoptr(GString) content = g_string_new(NULL);

	for (ssize_t got = 1; got;) {
		size_t size = content->len;
		if (size > limit)
			return error_new("larger than the limit of %zu MiB", limit >> 20);
		g_string_set_size(content, size + READ_STEP);
		got = TEMP_FAILURE_RETRY(read(fd, content->str + size, READ_STEP));
		if (got < 0)
			return error_from_errno(errno, "cannot read");
		g_string_set_size(content, size + (size_t)got);
	}
	*ret = g_string_free_to_bytes(TAKE(content));
	return NULL;
}

struct error *io_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
		if (written < 0)
			return error_from_errno(errno, "cannot write");
		done += (size_t)written;
	}
	return NULL;
}

char *io_fd_path(int fd, const char *name)
{
	return g_strdup_printf("/proc/self/fd/%d%s%s", fd, name ? "/" : "", name ? name : "");
}

int io_open_regular(int handle)
{
	g_autofree char *path = io_fd_path(handle, NULL);
	struct stat status;

	if (fstat(handle, &status))
		return -1;
	errno = ENODEV;
	return S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

uint64_t io_allow_many_files(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	return limit.rlim_max;
}

uint64_t io_room(int fd)
{
	struct statvfs fs;
	if (fstatvfs(fd, &fs) || !fs.f_blocks)
		return UINT64_MAX;
	uint64_t available = fs.f_bavail * fs.f_frsize;
	uint64_t kept = MIN(fs.f_blocks * fs.f_frsize / 20, MOST_KEPT_FREE);
	return available > kept ? available - kept : 0;
}

struct error *io_spool_create(int *ret)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "kvmprof.XXXXXX", NULL);

	*ret = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
	if (*ret < 0)
		return error_from_errno(errno, "cannot make a temporary file in %s (set TMPDIR)",
					g_get_tmp_dir());
	unlink(path);
	return NULL;
}

struct error *io_spool_write(int fd, const void *data, size_t size)
{
	if (io_room(fd) < size)
		return error_new("%s is nearly full: set TMPDIR to a place with more room", g_get_tmp_dir());
	return error_wrap(io_write_all(fd, data, size), "temporary file in %s", g_get_tmp_dir());
}
