#include "host/perfdata/tracing/trace_child.h"

#include <errno.h>
#include <event-parse.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
	/* libtraceevent follows the offsets in a sample, which are 16 bits each for a start and a length. */
	SAMPLE_BUFFER_SIZE = 3 << 16,
	CPU_SECONDS = 2,
	SAMPLES_PER_ALLOWANCE = 1000,
};

bool trace_packet_send(int fd, enum trace_packet_kind kind, uint64_t address, const void *bytes, size_t size)
{
	uint64_t header[] = { kind, address };
	struct iovec parts[] = { { header, sizeof(header) }, { (void *)bytes, MIN(size, TRACE_PACKET_MAX) } };

	return TEMP_FAILURE_RETRY(
		       sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, MSG_NOSIGNAL)) > 0;
}

bool trace_packet_receive(int fd, struct trace_packet *ret)
{
	struct iovec parts[] = { { ret, offsetof(struct trace_packet, size) },
				 { ret->bytes, TRACE_PACKET_MAX } };
	ssize_t size = TEMP_FAILURE_RETRY(readv(fd, parts, 2));

	if (size < (ssize_t)parts[0].iov_len)
		return false;
	ret->size = (size_t)size - parts[0].iov_len;
	ret->bytes[ret->size] = '\0';
	return true;
}

/* The child keeps to the C library: another thread may have held one of GLib's locks at the fork. */
struct server {
	int fd;
	struct trace_packet packet;
	uint8_t sample[SAMPLE_BUFFER_SIZE];
};

static char *ask_for_name(void *context, unsigned long long *address, char **module)
{
	struct server *server = context;

	if (!trace_packet_send(server->fd, PACKET_POINTER, *address, NULL, 0) ||
	    !trace_packet_receive(server->fd, &server->packet) || !server->packet.size)
		return NULL;
	*address = server->packet.address;
	return server->packet.bytes;
}

/* Makes a fault end the child at once and without a trace, whatever handlers and files the parent has. */
static void confine(int fd)
{
	sigset_t blocked;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGPROF);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	signal(SIGPROF, SIG_DFL);
	signal(SIGABRT, SIG_DFL);
	prctl(PR_SET_DUMPABLE, 0);
	dup2(fd, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0 });
}

static void print_sample(struct server *server, struct tep_handle *tep, struct trace_seq *text)
{
	const struct trace_format *format =
		(void *)(uintptr_t)server->packet.address; /* NOLINT(performance-no-int-to-ptr) */
	struct tep_record record = { .data = server->sample, .size = (int)server->packet.size };

	if (!tep_find_event(tep, (int)format->id))
		tep_parse_event(tep, format->text, strlen(format->text), format->system);
	if (!tep_find_event(tep, (int)format->id))
		_exit(1);
	memcpy(server->sample, server->packet.bytes, (size_t)record.size);
	trace_seq_reset(text);
	tep_print_event(tep, text, &record, "%s", TEP_PRINT_INFO);
	memset(server->sample, 0, (size_t)record.size);
}

static void serve(struct server *server, bool big_endian, int long_size)
{
	struct tep_handle *tep = tep_alloc();
	struct trace_seq text;

	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_file_bigendian(tep, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(tep, long_size);
	tep_set_function_resolver(tep, ask_for_name, server);
	trace_seq_init(&text);
	for (size_t count = 0; trace_packet_receive(server->fd, &server->packet); count++) {
		if (count % SAMPLES_PER_ALLOWANCE == 0)
			setitimer(ITIMER_PROF, &(struct itimerval){ .it_value = { CPU_SECONDS } }, NULL);
		print_sample(server, tep, &text);
		trace_packet_send(server->fd, PACKET_TEXT, 0, text.buffer, text.len);
	}
}

bool trace_child_start(struct trace_child *child, bool big_endian, int long_size)
{
	g_autofree struct server *server = g_new0(struct server, 1);
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return false;
	SCOPED(fd_release) int ours = ends[0], theirs = ends[1];
	pid_t pid = fork();
	if (!pid) {
		confine(theirs);
		server->fd = STDIN_FILENO;
		serve(server, big_endian, long_size);
		_exit(0);
	}
	if (pid > 0)
		*child = (struct trace_child){ pid, fd_take(&ours) };
	return pid > 0;
}

/* The child exits when its socket is closed, or else at its time limit. */
void trace_child_stop(struct trace_child *child)
{
	if (!child->pid)
		return;
	shutdown(child->fd, SHUT_RDWR);
	close(child->fd);
	TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	child->pid = 0;
}
