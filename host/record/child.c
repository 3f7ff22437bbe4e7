#include "host/record/child.h"

#include "host/system/procfs.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNALLED = 128,
};

static G_GNUC_NORETURN void run_when_released(int channel, char *const *argv, const sigset_t *mask,
					      bool quiet_stdout)
{
	char go;

	sigprocmask(SIG_SETMASK, mask, NULL);
	if (read(channel, &go, 1) != 1)
		_exit(1);
	if (quiet_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], argv);
	int code = errno;
	send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

struct error *child_init(struct child *child, char *const *argv, const sigset_t *mask, bool quiet_stdout)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_from_errno(errno, "cannot start %s", argv[0]);
	SCOPED(fd_release) int ours = ends[0], theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_from_errno(errno, "cannot start %s", argv[0]);
	if (!pid) {
		close(ours);
		run_when_released(theirs, argv, mask, quiet_stdout);
	}
	*child = (struct child){ .pid = pid, .channel = fd_take(&ours) };
	return NULL;
}

void child_deinit(struct child *child)
{
	if (child->pid && child->channel >= 0) {
		close(child->channel);
		child_reap(child, true);
	}
}

struct error *child_release(struct child *child, const char *name)
{
	SCOPED(fd_release) int channel = fd_take(&child->channel);
	int code;

	if (send(channel, "", 1, MSG_NOSIGNAL) == 1 &&
	    TEMP_FAILURE_RETRY(read(channel, &code, sizeof(code))) == sizeof(code)) {
		child_reap(child, true);
		return error_from_errno(code, "cannot run %s", name);
	}
	return NULL;
}

bool child_reap(struct child *child, bool wait)
{
	int status = 0;

	if (child->pid && TEMP_FAILURE_RETRY(waitpid(child->pid, &status, wait ? 0 : WNOHANG))) {
		child->status =
			WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
		child->pid = 0;
	}
	return !child->pid;
}

bool child_has_descendant(const struct child *child, int32_t pid)
{
	while (pid > 1 && pid != child->pid)
		pid = procfs_status_number(pid, "PPid");
	return pid == child->pid;
}
