#include "guest/worker/confine.h"

#include "host/system/capabilities.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * A worker's uid and gid are this plus its pid, which is under 2^22. The range lies above those that
 * shadow-utils, SSSD and systemd give to accounts and containers, and below 2^31.
 */
enum {
	FIRST_WORKER_ID = 0x78000000
};

static struct error *read_address_space_size(uint64_t *ret)
{
	g_autofree char *statm = NULL;
	if (!g_file_get_contents("/proc/self/statm", &statm, NULL, NULL))
		return error_new("cannot read /proc/self/statm");
	*ret = g_ascii_strtoull(statm, NULL, 10) * (uint64_t)getpagesize();
	return NULL;
}

/* The recorder has the same capabilities. Without CAP_KILL it could not end a worker that has another uid. */
static bool may_change_uid(void)
{
	return capability_is_held(CAP_SETUID) && capability_is_held(CAP_SETGID) &&
	       capability_is_held(CAP_KILL);
}

/* The process's fdinfo is a directory that always exists, and has no links, subdirectories or writable files.
 */
static struct error *leave_file_system(void)
{
	if (chroot("/proc/self/fdinfo") <
	    0) /* With no CAP_SYS_CHROOT, the filter alone keeps files closed. */
		return errno == EPERM || errno == EACCES ? NULL : error_from_errno(errno, "chroot");
	return chdir("/") < 0 ? error_from_errno(errno, "chdir") : NULL;
}

static struct error *change_identity(void)
{
	uid_t id = FIRST_WORKER_ID + (uid_t)getpid();
	/* The effective uid changes last, since the capability to chroot goes with it. A container may not
	 * map @id. */
	if (may_change_uid() && setgroups(0, NULL) == 0 && setresgid(id, id, id) == 0 &&
	    setresuid(id, -1, id) == 0) {
		TRY(leave_file_system());
		return setresuid(id, id, id) < 0 ? error_from_errno(errno, "setresuid") : NULL;
	}
	(void)unshare(CLONE_NEWUSER); /* Many hosts forbid it. The filter does not depend on it. */
	return leave_file_system();
}

static struct error *drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	return syscall(SYS_capset, &header, none) < 0 ? error_from_errno(errno, "capset") : NULL;
}

static struct error *lower_limit(int resource, rlim_t most)
{
	struct rlimit limit;
	if (getrlimit(resource, &limit) < 0)
		return error_from_errno(errno, "getrlimit");
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, most);
	return setrlimit(resource, &limit) < 0 ? error_from_errno(errno, "setrlimit") : NULL;
}

static struct error *lower_limits(uint64_t address_space)
{
	signal(SIGXFSZ, SIG_IGN);
	TRY(lower_limit(RLIMIT_FSIZE, WORKER_MAX_FILE_SIZE));
	TRY(lower_limit(RLIMIT_NOFILE, WORKER_MAX_FDS));
	TRY(lower_limit(RLIMIT_CORE, 0));
	TRY(lower_limit(RLIMIT_NPROC, 0));
	return lower_limit(RLIMIT_AS, address_space);
}

/* A system call that is allowed if all of its conditions hold. Those that are not used have no operator. */
struct rule {
	int call;
	struct scmp_arg_cmp conditions[2];
};

/* clang-format off */
#define IS(argument, value) { argument, SCMP_CMP_EQ, value }
#define MASKED(argument, mask, value) { argument, SCMP_CMP_MASKED_EQ, mask, value }
/* clang-format on */

/* Not MAP_HUGETLB, which takes guests' pages, or shared anonymous memory, which stays allocated when partly
 * unmapped. */
#define PRIVATE_MAP_FLAGS ((uint64_t)(MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE | MAP_POPULATE | MAP_STACK))

static int allow(scmp_filter_ctx filter, const struct rule *rules, size_t count)
{
	int result = 0;
	for (const struct rule *rule = rules; result == 0 && rule < rules + count; rule++) {
		unsigned conditions = (rule->conditions[0].op != 0) + (rule->conditions[1].op != 0);
		result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rule->call, conditions,
						rule->conditions);
	}
	return result;
}

/* It can take connections on the socket that it has, and make none. */
static int allow_serving(scmp_filter_ctx filter)
{
	const struct rule rules[] = {
		{ SCMP_SYS(accept4) },
		{ SCMP_SYS(shutdown) },
		{ SCMP_SYS(setsockopt), { IS(1, IPPROTO_TCP) } },
		{ SCMP_SYS(sendfile) },
		{ SCMP_SYS(epoll_ctl) },
		{ SCMP_SYS(epoll_wait) },
		{ SCMP_SYS(epoll_pwait) },
	};
	return allow(filter, rules, G_N_ELEMENTS(rules));
}

static int allow_calls(scmp_filter_ctx filter)
{
	const struct rule rules[] = {
		{ SCMP_SYS(read) },
		{ SCMP_SYS(readv) },
		{ SCMP_SYS(pread64) },
		{ SCMP_SYS(write) },
		{ SCMP_SYS(writev) },
		{ SCMP_SYS(pwrite64) },
		{ SCMP_SYS(recvfrom) },
		{ SCMP_SYS(recvmsg) },
		{ SCMP_SYS(sendto) },
		{ SCMP_SYS(sendmsg) },
		{ SCMP_SYS(poll) },
		{ SCMP_SYS(ppoll) },
		{ SCMP_SYS(lseek) },
		{ SCMP_SYS(ftruncate) },
		{ SCMP_SYS(fstat) },
		{ SCMP_SYS(fstatfs) },
		/* glibc's fstat(). A filter cannot see that the path is empty: the changed root hides other
		   files. */
		{ SCMP_SYS(newfstatat), { IS(3, AT_EMPTY_PATH) } },
		{ SCMP_SYS(dup) },
		{ SCMP_SYS(close) },
		/* Not F_SETOWN, which sends signals, or locks and leases, which hold other processes up. */
		{ SCMP_SYS(fcntl), { IS(1, F_DUPFD) } },
		{ SCMP_SYS(fcntl), { IS(1, F_DUPFD_CLOEXEC) } },
		{ SCMP_SYS(fcntl), { IS(1, F_GETFD) } },
		{ SCMP_SYS(fcntl), { IS(1, F_SETFD) } },
		{ SCMP_SYS(fcntl), { IS(1, F_GETFL) } },

		{ SCMP_SYS(brk) },
		{ SCMP_SYS(mmap), { MASKED(2, PROT_EXEC, 0), MASKED(3, ~PRIVATE_MAP_FLAGS, MAP_PRIVATE) } },
		{ SCMP_SYS(mmap), { MASKED(2, PROT_EXEC, 0), IS(3, MAP_SHARED) } },
		{ SCMP_SYS(mprotect), { MASKED(2, PROT_EXEC, 0) } },
		{ SCMP_SYS(mremap) },
		{ SCMP_SYS(munmap) },
		{ SCMP_SYS(madvise), { IS(2, MADV_DONTNEED) } },
		{ SCMP_SYS(sysinfo) }, /* qsort() asks how much memory there is. */

		{ SCMP_SYS(futex), { IS(1, FUTEX_WAIT_PRIVATE) } },
		{ SCMP_SYS(futex), { IS(1, FUTEX_WAKE_PRIVATE) } },
		{ SCMP_SYS(clock_gettime) },
		{ SCMP_SYS(clock_nanosleep) },
		{ SCMP_SYS(gettimeofday) },
		{ SCMP_SYS(getrandom) },
		{ SCMP_SYS(getpid) },
		{ SCMP_SYS(gettid) },
		{ SCMP_SYS(tgkill), { IS(0, (scmp_datum_t)getpid()) } }, /* abort() */
		{ SCMP_SYS(rt_sigaction) },
		{ SCMP_SYS(rt_sigprocmask) },
		{ SCMP_SYS(rt_sigreturn) },
		{ SCMP_SYS(sigaltstack) },
		{ SCMP_SYS(restart_syscall) },
		{ SCMP_SYS(exit) },
		{ SCMP_SYS(exit_group) },
	};
	return allow(filter, rules, G_N_ELEMENTS(rules));
}

/* Loading a filter also sets no_new_privs. */
static struct error *load_filter(bool serves)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	if (!filter)
		return error_new("this kernel has no seccomp filters");
	int result = allow_calls(filter);
	if (result == 0 && serves)
		result = allow_serving(filter);
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	return result < 0 ? error_from_errno(-result, "cannot load a seccomp filter") : NULL;
}

static struct error *confine(uint64_t memory_limit, bool serves)
{
	pid_t parent = getppid();
	uint64_t size;
	TRY(read_address_space_size(&size));
	TRY(change_identity());
	TRY(drop_capabilities());
	/* A change of credentials resets both of these. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return error_from_errno(errno, "prctl");
	if (getppid() != parent)
		return error_new("the recorder has ended");
	TRY(lower_limits(size + memory_limit));
	return load_filter(serves);
}

struct error *worker_confine(uint64_t memory_limit)
{
	return error_wrap(confine(memory_limit, false), "cannot confine the worker");
}

struct error *server_confine(uint64_t memory_limit)
{
	return error_wrap(confine(memory_limit, true), "cannot confine the HTTP server");
}
