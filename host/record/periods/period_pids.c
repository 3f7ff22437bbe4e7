#include "host/record/periods/period_pids.h"

#include "host/base/clock.h"
#include "host/system/procfs.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>

struct error *period_pids_init(struct period_pids *followed, GArray *pids)
{
	struct timespec now;
	uint64_t hz = (uint64_t)sysconf(_SC_CLK_TCK);

	clock_gettime(CLOCK_BOOTTIME, &now);
	*followed =
		(struct period_pids){ pids, g_array_new(FALSE, FALSE, sizeof(int)), pids->len > 0,
				      (uint64_t)now.tv_sec * hz + (uint64_t)now.tv_nsec * hz / SECOND_NS };
	g_array_set_clear_func(followed->fds, (GDestroyNotify)fd_release);
	for (size_t i = 0; i < pids->len; i++) {
		int fd = (int)syscall(SYS_pidfd_open, g_array_index(pids, int32_t, i), 0);
		if (fd < 0)
			return error_from_errno(errno, "cannot follow process %d",
						g_array_index(pids, int32_t, i));
		g_array_append_val(followed->fds, fd);
	}
	return NULL;
}

void period_pids_deinit(struct period_pids *followed)
{
	g_array_unref(followed->fds);
}

static void add_children(struct period_pids *followed, int32_t pid, int32_t tid)
{
	g_autofree char *children = procfs_read(NULL, "/proc/%d/task/%d/children", pid, tid);
	char *rest = children;

	for (int32_t child; rest && (child = (int32_t)g_ascii_strtoll(rest, &rest, 10)) > 0;) {
		bool is_wanted = child != getpid() && !number_list_has(followed->pids, child) &&
				 procfs_start_ticks(child) > followed->start_ticks;
		int fd = is_wanted ? (int)syscall(SYS_pidfd_open, child, 0) : -1;
		if (fd >= 0) {
			g_array_append_val(followed->pids, child);
			g_array_append_val(followed->fds, fd);
		}
	}
}

/* A process that has ended leaves the target, so that the next one with its pid is not taken for it. */
static void remove_ended(struct period_pids *followed)
{
	for (guint i = followed->fds->len; i--;) {
		if (poll(&(struct pollfd){ g_array_index(followed->fds, int, i), POLLIN, 0 }, 1, 0) > 0) {
			g_array_remove_index(followed->fds, i);
			g_array_remove_index(followed->pids, i);
		}
	}
}

bool period_pids_update(struct period_pids *followed)
{
	remove_ended(followed);
	for (size_t i = 0; i < followed->pids->len; i++) {
		int32_t pid = g_array_index(followed->pids, int32_t, i);
		g_autoptr(GArray) tids = procfs_threads(pid);
		for (size_t t = 0; t < tids->len; t++)
			add_children(followed, pid, g_array_index(tids, int32_t, t));
	}
	remove_ended(followed);
	return !followed->is_used || followed->pids->len;
}
