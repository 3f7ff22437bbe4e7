#include "host/base/draft.h"

#include "host/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

struct error *draft_init(struct draft *draft, int dir_fd, const char *prefix, const char *path)
{
	*draft = (struct draft){ -1, dir_fd, path,
				 g_strdup_printf(".%s%d.%08x.draft", prefix, getpid(), g_random_int()) };
	draft->fd = openat(dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (draft->fd < 0 && errno == EOPNOTSUPP) {
		draft->fd = openat(dir_fd, draft->hidden_name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
		draft->is_linked = draft->fd >= 0;
	}
	return draft->fd < 0 ? error_from_errno(errno, "cannot write %s", path) : NULL;
}

void draft_deinit(struct draft *draft)
{
	if (!draft->hidden_name)
		return;
	if (draft->fd >= 0)
		close(fd_take(&draft->fd));
	if (draft->is_linked)
		unlinkat(draft->dir_fd, draft->hidden_name, 0);
	draft->is_linked = false;
	g_clear_pointer(&draft->hidden_name, g_free);
}

struct error *draft_commit(struct draft *draft, const char *name)
{
	g_autofree char *path = io_fd_path(draft->fd, NULL);

	if (fsync(draft->fd) || (!draft->is_linked && linkat(AT_FDCWD, path, draft->dir_fd,
							     draft->hidden_name, AT_SYMLINK_FOLLOW)))
		return error_from_errno(errno, "cannot write %s", draft->path);
	draft->is_linked = true;
	if (renameat(draft->dir_fd, draft->hidden_name, draft->dir_fd, name))
		return error_from_errno(errno, "cannot write %s", draft->path);
	draft->is_linked = false;
	return NULL;
}
