#include "guest/worker/confine.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/bpf.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
	MEMORY_LIMIT = 64 << 20,
	NOBODY = 65534,
};

/* In the process under test: a child of its own, which the kernel would let it reach, and what it opened
 * before. */
static pid_t other;
static int other_pidfd, spool, sockets[2];
static char secret;

static bool opened(long fd)
{
	return fd >= 0 && close((int)fd) == 0;
}

static bool mapped(size_t size, int protection, int flags)
{
	void *memory = mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0);
	return memory != MAP_FAILED && munmap(memory, size) == 0;
}

static bool open_file(void)
{
	return opened(open("/etc/passwd", O_RDONLY));
}

static bool open_root(void)
{
	return opened(open("/", O_PATH));
}

static bool make_memfd(void)
{
	return opened(memfd_create("memory", 0));
}

static bool make_unix_socket(void)
{
	return opened(socket(AF_UNIX, SOCK_STREAM, 0));
}

static bool make_inet_socket(void)
{
	return opened(socket(AF_INET, SOCK_DGRAM, 0));
}

static bool fork_child(void)
{
	pid_t child = _Fork();
	if (!child)
		_exit(0);
	if (child > 0)
		waitpid(child, NULL, 0);
	return child > 0;
}

static bool send_signal(void)
{
	return kill(other, SIGCONT) == 0 || tgkill(other, other, SIGCONT) == 0 ||
	       pidfd_send_signal(other_pidfd, SIGCONT, NULL, 0) == 0;
}

static bool redirect_sigio(void)
{
	return fcntl(sockets[0], F_SETOWN, other) == 0;
}

static bool trace(void)
{
	if (ptrace(PTRACE_ATTACH, other, NULL, NULL))
		return false;
	waitpid(other, NULL, 0);
	ptrace(PTRACE_DETACH, other, NULL, NULL);
	return true;
}

static bool read_memory(void)
{
	char copy;
	return process_vm_readv(other, &(struct iovec){ &copy, 1 }, 1, &(struct iovec){ &secret, 1 }, 1, 0) ==
	       1;
}

static bool write_memory(void)
{
	return process_vm_writev(other, &(struct iovec){ &secret, 1 }, 1, &(struct iovec){ &secret, 1 }, 1,
				 0) == 1;
}

static bool open_memory(void)
{
	char path[32];
	g_snprintf(path, sizeof(path), "/proc/%d/mem", other);
	return opened(open(path, O_RDONLY));
}

static bool take_descriptor(void)
{
	return opened(pidfd_getfd(other_pidfd, spool, 0));
}

static bool make_io_uring(void)
{
	return opened(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 }));
}

static bool make_bpf_map(void)
{
	static union bpf_attr map = {
		.map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = 4, .max_entries = 1
	};
	return opened(syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map)));
}

static bool outlive_parent(void)
{
	return prctl(PR_SET_PDEATHSIG, 0) == 0;
}

static bool pass_memory_limit(void)
{
	return mapped(MEMORY_LIMIT + (8 << 20), PROT_READ | PROT_WRITE, MAP_PRIVATE);
}

static bool map_shared_memory(void)
{
	return mapped(4096, PROT_READ | PROT_WRITE, MAP_SHARED);
}

static bool map_code(void)
{
	return mapped(4096, PROT_READ | PROT_EXEC, MAP_PRIVATE);
}

static bool pass_spool_limit(void)
{
	return pwrite(spool, "x", 1, WORKER_MAX_FILE_SIZE) == 1 && ftruncate(spool, 0) == 0;
}

static bool pass_descriptor_limit(void)
{
	return opened(fcntl(spool, F_DUPFD, WORKER_MAX_FDS));
}

static bool allocate(void)
{
	g_autofree char *memory = g_try_malloc(MEMORY_LIMIT / 2);
	return memory;
}

static bool use_spool(void)
{
	struct statvfs file_system;
	struct stat status;
	char byte = 0;

	if (lseek(spool, 0, SEEK_SET) || write(spool, "x", 1) != 1 || fstat(spool, &status) ||
	    status.st_size != 1)
		return false;
	char *bytes = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, spool, 0);
	return bytes != MAP_FAILED && *bytes == 'x' && !munmap(bytes, 1) && pread(spool, &byte, 1, 0) == 1 &&
	       byte == 'x' && opened(dup(spool)) && !fstatvfs(spool, &file_system) && !ftruncate(spool, 0);
}

static bool use_socket(void)
{
	char byte = 0;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 }, .msg_iovlen = 1 };
	return send(sockets[0], "x", 1, 0) == 1 && recvmsg(sockets[1], &message, 0) == 1 && byte == 'x';
}

/* clang-format off */
#define ATTEMPT(function, kind) { #function, function, kind }
/* clang-format on */

static const struct attempt {
	const char *name;
	bool (*run)(void);
	enum {
		NEEDED,
		DENIED,
		DENIED_ON_SOME_HOSTS_ANYWAY,
	} kind;
} attempts[] = {
	ATTEMPT(open_file, DENIED),
	ATTEMPT(open_root, DENIED),
	ATTEMPT(make_memfd, DENIED),
	ATTEMPT(make_unix_socket, DENIED),
	ATTEMPT(make_inet_socket, DENIED),
	ATTEMPT(fork_child, DENIED),
	ATTEMPT(send_signal, DENIED),
	ATTEMPT(redirect_sigio, DENIED),
	ATTEMPT(trace, DENIED),
	ATTEMPT(read_memory, DENIED),
	ATTEMPT(write_memory, DENIED),
	ATTEMPT(open_memory, DENIED),
	ATTEMPT(take_descriptor, DENIED),
	ATTEMPT(make_io_uring, DENIED_ON_SOME_HOSTS_ANYWAY),
	ATTEMPT(make_bpf_map, DENIED_ON_SOME_HOSTS_ANYWAY),
	ATTEMPT(outlive_parent, DENIED),
	ATTEMPT(pass_memory_limit, DENIED),
	ATTEMPT(map_shared_memory, DENIED),
	ATTEMPT(map_code, DENIED),
	ATTEMPT(pass_spool_limit, DENIED),
	ATTEMPT(pass_descriptor_limit, DENIED_ON_SOME_HOSTS_ANYWAY),
	ATTEMPT(allocate, NEEDED),
	ATTEMPT(use_spool, NEEDED),
	ATTEMPT(use_socket, NEEDED),
};

struct outcome {
	bool before, after;
};

static void confine_or_exit(void)
{
	struct error *err = worker_confine(MEMORY_LIMIT);
	if (err) {
		fprintf(stderr, "%s\n", error_message(err));
		_exit(1);
	}
}

static void become_ordinary_user(void)
{
	if (!geteuid() &&
	    (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY) || prctl(PR_SET_DUMPABLE, 1)))
		_exit(2);
}

static void become_ordinary_user_without_namespaces(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	become_ordinary_user();
	if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(unshare), 0) || seccomp_load(filter))
		_exit(2);
}

static void stay_as_started(void)
{
}

static _Noreturn void run_attempts(struct outcome *outcomes)
{
	struct rlimit files;

	spool = memfd_create("spool", 0);
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) || getrlimit(RLIMIT_NOFILE, &files) ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) ||
	    (other = fork()) < 0)
		_exit(2);
	if (!other) {
		close(sockets[0]);
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ sockets[1], POLLRDHUP }, 1, -1));
		_exit(0);
	}
	other_pidfd = pidfd_open(other, 0);
	for (size_t i = 0; i < G_N_ELEMENTS(attempts); i++)
		outcomes[i].before = attempts[i].run();
	confine_or_exit();
	for (size_t i = 0; i < G_N_ELEMENTS(attempts); i++)
		outcomes[i].after = attempts[i].run();
	_exit(0);
}

static int status_of(pid_t child)
{
	int status = -1;

	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

static void check_attempts(void (*prepare)(void))
{
	struct outcome *outcomes =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();

	if (!child) {
		prepare();
		run_attempts(outcomes);
	}
	assert_int_equal(status_of(child), 0);
	for (size_t i = 0; i < G_N_ELEMENTS(attempts); i++) {
		if (!outcomes[i].before && attempts[i].kind != DENIED_ON_SOME_HOSTS_ANYWAY)
			fail_msg("%s failed before the process was confined", attempts[i].name);
		if (!outcomes[i].before)
			print_message("this host denies %s to this user anyway\n", attempts[i].name);
		if (outcomes[i].after != (attempts[i].kind == NEEDED))
			fail_msg("%s %s when confined", attempts[i].name,
				 outcomes[i].after ? "succeeded" : "failed");
	}
	munmap(outcomes, 4096);
}

TEST(a_worker_reaches_no_file_socket_or_other_process)
{
	check_attempts(stay_as_started);
}

TEST(an_ordinary_users_worker_reaches_no_file_socket_or_other_process)
{
	check_attempts(become_ordinary_user);
}

TEST(without_user_namespaces_a_worker_reaches_no_file_socket_or_other_process)
{
	check_attempts(become_ordinary_user_without_namespaces);
}

static int status_of_exec(bool confined)
{
	int shell = open("/bin/sh", O_PATH);
	char *const argv[] = { "sh", "-c", "exit 7", NULL };
	pid_t child = fork();

	if (!child) {
		if (confined)
			confine_or_exit();
		execv("/bin/sh", argv);
		execveat(shell, "", argv, environ, AT_EMPTY_PATH);
		_exit(errno == EPERM ? 0 : 2);
	}
	close(shell);
	return status_of(child);
}

TEST(a_worker_runs_no_program)
{
	assert_int_equal(status_of_exec(false), W_EXITCODE(7, 0));
	assert_int_equal(status_of_exec(true), 0);
}

/* Returns once the worker is confined. It then waits for good. */
static pid_t start_idle_worker(void)
{
	int ready[2];
	char byte = 0;

	if (pipe(ready))
		return -1;
	pid_t worker = fork();
	if (!worker) {
		confine_or_exit();
		_exit(write(ready[1], &byte, 1) == 1 ? poll(NULL, 0, 60000) : 2);
	}
	close(ready[1]);
	bool is_confined = read(ready[0], &byte, 1) == 1;
	close(ready[0]);
	return is_confined ? worker : -1;
}

TEST(a_worker_is_killed_when_its_parent_ends)
{
	int status = 0;

	assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	pid_t parent = fork();
	if (!parent)
		_exit(start_idle_worker() < 0);
	assert_int_equal(status_of(parent), 0);
	assert_true(wait(&status) > 0);
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	assert_int_equal(status, SIGKILL);
}

TEST(roots_worker_has_its_own_uid_no_groups_no_capabilities_and_no_files)
{
	if (geteuid())
		skip();
	pid_t worker = start_idle_worker();
	assert_true(worker > 0);
	g_autofree char *path = g_strdup_printf("/proc/%d/status", worker), *status = NULL;
	g_autofree char *etc = g_strdup_printf("/proc/%d/root/etc", worker);
	int id = 0x78000000 + worker;
	g_autofree char *ids = g_strdup_printf("Uid:\t%d\t%d\t%d\t%d\nGid:\t%d\t%d\t%d\t%d\n", id, id, id, id,
					       id, id, id, id);
	struct stat file = { 0 };

	bool was_read = g_file_get_contents(path, &status, NULL, NULL) && !stat(path, &file);
	bool lacks_etc = access(etc, F_OK) && errno == ENOENT;
	kill(worker, SIGKILL);
	assert_int_equal(status_of(worker), SIGKILL);
	assert_true(was_read);
	assert_true(lacks_etc);
	assert_int_equal(file.st_uid, 0); /* So it is not dumpable. */
	assert_non_null(strstr(status, ids));
	assert_true(g_regex_match_simple(
		"Groups:\\s+\n.*CapPrm:\t0+\nCapEff:\t0+\n.*CapAmb:\t0+\nNoNewPrivs:\t1\nSeccomp:\t2\n",
		status, G_REGEX_DOTALL, 0));
}

RUN_TESTS(cmocka_unit_test(a_worker_is_killed_when_its_parent_ends),
	  cmocka_unit_test(a_worker_reaches_no_file_socket_or_other_process),
	  cmocka_unit_test(an_ordinary_users_worker_reaches_no_file_socket_or_other_process),
	  cmocka_unit_test(without_user_namespaces_a_worker_reaches_no_file_socket_or_other_process),
	  cmocka_unit_test(a_worker_runs_no_program),
	  cmocka_unit_test(roots_worker_has_its_own_uid_no_groups_no_capabilities_and_no_files))
