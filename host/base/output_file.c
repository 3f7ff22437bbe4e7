#include "host/base/output_file.h"

#include "host/base/caller.h"
#include "host/base/output_path.h"
#include "host/base/write_behind.h"

#include <errno.h>
#include <fcntl.h>

static struct error *open_draft(struct output_file *file, int *ret)
{
	/* A rename would replace even a file that is protected against writing. */
	if (faccessat(file->dir_fd, file->name, W_OK, 0) && errno != ENOENT)
		return error_from_errno(errno, "cannot write %s", file->path);
	TRY(draft_init(&file->draft, file->dir_fd, "kvmprof.", file->path));
	*ret = fcntl(file->draft.fd, F_DUPFD_CLOEXEC, 0);
	return NULL;
}

struct error *output_file_open(struct output_file *file, const char *path, FILE **ret)
{
	int fd = -1;

	file->path = path;
	TRY(output_path_locate(path, &file->dir_fd, &file->name));
	TRY(file->name ? open_draft(file, &fd) : output_path_open(path, O_TRUNC, &fd));
	*ret = file->stream = file->name && fd >= 0 ? write_behind_open(fd) : fdopen(fd, "w");
	return *ret ? NULL : error_from_errno(errno, "cannot write %s", path);
}

struct error *output_file_commit(struct output_file *file)
{
	bool failed = ferror(file->stream);

	if (fclose(TAKE(file->stream)) || failed)
		return error_from_errno(errno, "cannot write %s", file->path);
	if (!file->name)
		return NULL;
	TRY(draft_commit(&file->draft, file->name));
	caller_give(file->draft.fd);
	return NULL;
}

void output_file_deinit(struct output_file *file)
{
	g_clear_pointer(&file->stream, fclose);
	draft_deinit(&file->draft);
	if (file->name)
		close(file->dir_fd);
	g_clear_pointer(&file->name, g_free);
}
