#include "host/session/live_recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	LONGEST_MESSAGE = 4096
};

/* The recorder sends each message as one datagram, whose first byte is one of these. */
enum message_kind {
	MESSAGE_WARNING = 'w',
	MESSAGE_FAILURE = 'f',
};

static void clear_pool(void *pool)
{
	g_string_chunk_free(((struct text_pool *)pool)->strings);
}

void text_pool_release(struct text_pool *pool)
{
	g_rc_box_release_full(pool, clear_pool);
}

static void send_message(int fd, enum message_kind kind, const char *message)
{
	g_autofree char *datagram = g_strdup_printf("%c%s", kind, message);

	send(fd, datagram, MIN(strlen(datagram), LONGEST_MESSAGE), MSG_NOSIGNAL);
}

static void send_warning(void *fd, const char *message)
{
	send_message(*(int *)fd, MESSAGE_WARNING, message);
}

static G_NORETURN void become_recorder(struct recording_options options, struct opened_sources *symbols,
				       int file, int messages)
{
	struct warnings warnings = { send_warning, &messages };
	struct recorder_result result;

	options.sinks = (struct message_sinks){ &warnings, &warnings_to_nowhere, &warnings_to_nowhere };
	/* The sources have the session's own warnings, of which this process has a copy. */
	*(struct warnings *)symbols->sources.warnings = warnings;
	symbols->sources.details = &warnings_to_nowhere;
	options.symbols = symbols;
	options.store_no_names = options.recorder.target.waits_for_vms = true;
	options.recorder.live_fd = file;
	struct error *err = opened_sources_unshare(symbols);
	if (!err)
		err = recording_run(&options, &result);
	if (err)
		send_message(messages, MESSAGE_FAILURE, error_message(err));
	_exit(err != NULL);
}

struct error *live_recorder_create(const struct recording_options *options, struct opened_sources *symbols,
				   bool is_silent, struct live_recorder **ret)
{
	int file = memfd_create("kvmprof", MFD_CLOEXEC), messages[2];
	pid_t parent = getpid();

	if (file < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, messages))
		return error_from_errno(errno, "cannot start the recorder");
	SCOPED(fd_release) int other_end = messages[1];
	SCOPED(live_recorder_release) struct live_recorder *recorder = g_new(struct live_recorder, 1);
	*recorder = (struct live_recorder){ .message_fd = messages[0],
					    .reader = reader_follow(file),
					    .pool = g_rc_box_new(struct text_pool),
					    .drops_before = drop_list_create() };
	recorder->pool->strings = g_string_chunk_new(1 << 16);
	recorder->pid = fork();
	if (recorder->pid < 0)
		return error_from_errno(errno, "cannot start the recorder");
	if (recorder->pid) {
		*ret = TAKE(recorder);
		return NULL;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(0);
	/* Neither the SIGTSTP handler of ncurses nor a library may write on the screen. */
	signal(SIGTSTP, SIG_DFL);
	if (is_silent)
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	become_recorder(*options, symbols, file, other_end);
}

void live_recorder_destroy(struct live_recorder *recorder)
{
	if (recorder->pid > 0) {
		kill(recorder->pid, SIGKILL);
		waitpid(recorder->pid, NULL, 0);
	}
	pipeline_release(&recorder->pipeline);
	reader_destroy(recorder->reader);
	text_pool_release(recorder->pool);
	g_array_unref(recorder->drops_before);
	close(recorder->message_fd);
	g_free(recorder->failure);
	g_free(recorder);
}

bool live_recorder_read_messages(struct live_recorder *recorder, const struct warnings *warnings)
{
	char text[LONGEST_MESSAGE + 1];
	ssize_t size;

	while ((size = recv(recorder->message_fd, text, LONGEST_MESSAGE, 0)) > 0) {
		text[size] = '\0';
		if (*text == MESSAGE_FAILURE) {
			g_free(recorder->failure);
			recorder->failure = g_strdup(text + 1);
		} else {
			warnings_add(warnings, "%s", text + 1);
		}
	}
	return size != 0;
}

struct error *live_recorder_reap(struct live_recorder *recorder)
{
	int status = 0;

	waitpid(recorder->pid, &status, 0);
	recorder->pid = 0;
	return status ? error_new("%s", WIFEXITED(status) && recorder->failure ? recorder->failure
									       : "the recorder was killed")
		      : NULL;
}
