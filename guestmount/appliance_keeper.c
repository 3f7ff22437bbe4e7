#include "guestmount/appliance_keeper.h"

#include "guestmount/appliance.h"
#include "guestmount/appliance_protocol.h"
#include "guestmount/appliance_server.h"
#include "guestmount/remove_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

/*
 * The user and group that stand in for root. Debian and systemd give this id to no account. Daemons share
 * "nobody", and each of them could read the guest's disk through the appliance.
 */
enum {
	APPLIANCE_ID = 65529
};

static bool is_root(void)
{
	return !getuid() || !geteuid();
}

static bool leave_root(void)
{
	struct stat kvm;
	size_t groups = !stat("/dev/kvm", &kvm) && kvm.st_gid;

	return !setgroups(groups, &kvm.st_gid) && !setresgid(APPLIANCE_ID, APPLIANCE_ID, APPLIANCE_ID) &&
	       !setresuid(APPLIANCE_ID, APPLIANCE_ID, APPLIANCE_ID);
}

/* A user other than root may have ambient capabilities, so those are dropped too. */
static struct error *drop_privileges(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if ((is_root() && !leave_root()) || syscall(SYS_capset, &header, none) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))
		return error_from_errno(errno, "libguestfs never runs as root, and cannot become user %d",
					APPLIANCE_ID);
	return NULL;
}

static void clean_environment(const char *directory)
{
	g_auto(GStrv) names = g_listenv();

	for (char **name = names; *name; name++) {
		if (!g_regex_match_simple("^(PATH$|LIBGUESTFS_|SUPERMIN_)", *name, G_REGEX_RAW, 0))
			g_unsetenv(*name);
	}
	g_setenv("LIBGUESTFS_TMPDIR", directory, TRUE);
	g_setenv("XDG_RUNTIME_DIR", directory, TRUE);
}

/* libguestfs builds its appliance from the host's kernel, which Ubuntu lets only root read. */
static void lend_kernel(const char *directory)
{
	struct utsname host;
	struct stat status;

	uname(&host);
	g_autofree char *name = g_strconcat("vmlinuz-", host.release, NULL), *image = NULL,
			*path = g_build_filename("/boot", name, NULL),
			*copy = g_build_filename(directory, name, NULL),
			*modules = g_build_filename("/lib/modules", host.release, NULL);
	gsize size;
	if (g_getenv("SUPERMIN_KERNEL") || stat(path, &status) || status.st_mode & S_IROTH ||
	    !g_file_get_contents(path, &image, &size, NULL) ||
	    !g_file_set_contents_full(copy, image, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0644, NULL))
		return;
	g_setenv("SUPERMIN_KERNEL", copy, TRUE);
	g_setenv("SUPERMIN_MODULES", modules, TRUE);
}

static struct error *serve(const char *directory, char **layers)
{
	sigset_t none;
	void *library;

	setpgid(0, 0);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	(void)signal(SIGPIPE, SIG_IGN);
	umask(022);
	for (int fd = APPLIANCE_SOCKET; fd < FIRST_LAYER_FD + (int)g_strv_length(layers); fd++)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	TRY(appliance_load_library(&library));
	clean_environment(directory);
	lend_kernel(directory);
	if (chdir(directory) || (is_root() && chown(".", APPLIANCE_ID, APPLIANCE_ID)))
		return error_from_errno(errno, "libguestfs never runs as root, and cannot give %s to user %d",
					directory, APPLIANCE_ID);
	TRY(drop_privileges());
	return appliance_server_run(library, layers);
}

/* Returns when the server has ended, kvmprof has hung up or died, the time is over, or a signal says to end.
 */
static void await_end(pid_t server, int signals, int limit_ms)
{
	SCOPED(fd_release) int server_fd = (int)syscall(SYS_pidfd_open, server, 0);
	struct pollfd fds[] = { { APPLIANCE_SOCKET, POLLRDHUP, 0 },
				{ signals, POLLIN, 0 },
				{ server_fd, POLLIN, 0 } };

	poll(fds, G_N_ELEMENTS(fds), limit_ms);
}

static int watch_signals(void)
{
	static const int watched[] = { SIGINT, SIGTERM, SIGHUP };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
		sigaddset(&set, watched[i]);
	(void)signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

int appliance_keeper_run(char **arguments)
{
	/* $TMPDIR may be closed to other users than root. */
	char directory[] = "/tmp/kvmprof-appliance-XXXXXX";

	if (!arguments[0])
		return EXIT_FAILURE;
	setsid();
	prctl(PR_SET_NAME, "kvmprof-disks", 0, 0, 0);
	prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
	int signals = watch_signals();
	pid_t server = signals >= 0 && mkdtemp(directory) ? fork() : -1;
	if (!server) {
		appliance_server_fail(serve(directory, arguments + 1));
		_exit(EXIT_SUCCESS);
	}
	if (server < 0) {
		appliance_server_fail(error_from_errno(errno, "cannot start libguestfs in %s", directory));
		rmdir(directory);
		return EXIT_FAILURE;
	}
	setpgid(server, server);
	uint64_t limit_ms = g_ascii_strtoull(arguments[0], NULL, 10);
	await_end(server, signals, (int)MIN(limit_ms, INT_MAX));
	/* Root may lack CAP_KILL. */
	if (kill(-server, SIGKILL) && errno == EPERM && !error_discard(drop_privileges()))
		kill(-server, SIGKILL);
	while (wait(NULL) > 0)
		continue;
	/* The server's user could have put anything in its directory, so root does not walk it. */
	if (rmdir(directory) && !error_discard(drop_privileges()))
		remove_tree(directory);
	_exit(EXIT_SUCCESS); /* A sanitizer could not inspect a process that has changed its user. */
}
