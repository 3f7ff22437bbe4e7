#include "host/session/live.h"

#include "host/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define LAG_NS (SECOND_NS / 2) /* Every CPU has written its records within this time. */

enum {
	LONGEST_MESSAGE = 4096,
	MOST_REMEMBERED = 200000, /* Threads, guests' tasks and addresses. */
};

/* The recorder sends each message as one datagram, whose first byte is one of these. */
enum message_kind {
	MESSAGE_WARNING = 'w',
	MESSAGE_FAILURE = 'f',
};

struct live {
	struct live_options options;
	struct opened_sources symbols;
	struct live_interval interval; /* The latest. Its pipeline lives as long as the recorder. */
	char *warning, *failure; /* The recorder's latest, or NULL. */
	struct warnings warnings; /* For both processes. */
	bool is_recorder; /* This is the child's copy. */
	bool is_muted, has_ended;

	pid_t recorder;
	int signal_fd, message_fd;
	struct reader *reader;
	uint64_t born_ns; /* Of the pipeline: a recorder may take long to start. */
	uint64_t read_ns, due_ns, lost_before;
};

static void init_profiles(struct live *live)
{
	live->interval.exits = (struct exit_profile){ .slow_ns = live->options.slow_ns };
	exit_profile_init(&live->interval.exits);
	profile_init(&live->interval.profile, false, false);
}

static void deinit_profiles(struct live *live)
{
	exit_profile_deinit(&live->interval.exits);
	profile_deinit(&live->interval.profile);
}

static void stop_recorder(struct live *live)
{
	if (live->recorder > 0) {
		kill(live->recorder, SIGKILL);
		waitpid(live->recorder, NULL, 0);
	}
	g_clear_pointer(&live->interval.pipeline, pipeline_destroy);
	g_clear_pointer(&live->reader, reader_destroy);
	fd_release(&live->message_fd);
	live->message_fd = -1;
	live->recorder = 0;
}

void live_destroy(struct live *live)
{
	stop_recorder(live);
	deinit_profiles(live);
	opened_sources_deinit(&live->symbols);
	fd_release(&live->signal_fd);
	g_free(live->warning);
	g_free(live->failure);
	g_free(live->interval.title);
	g_free(live);
}

static void send_message(int fd, enum message_kind kind, const char *message)
{
	g_autofree char *datagram = g_strdup_printf("%c%s", kind, message);

	send(fd, datagram, MIN(strlen(datagram), LONGEST_MESSAGE), MSG_NOSIGNAL);
}

static void relay_warning(void *context, const char *message)
{
	const struct live *live = context;

	if (live->is_recorder)
		send_message(live->message_fd, MESSAGE_WARNING, message);
	else if (!live->is_muted)
		warnings_add(live->options.recording->sinks.warnings, "%s", message);
}

static G_NORETURN void become_recorder(struct live *live, pid_t parent, int file, int messages)
{
	struct recording_options options = *live->options.recording;
	struct recorder_result result;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(0);
	/* Neither the SIGTSTP handler of ncurses nor a library may write on the screen. */
	signal(SIGTSTP, SIG_DFL);
	if (live->options.keeps_messages)
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	live->is_recorder = true;
	live->message_fd = messages;
	options.sinks = (struct message_sinks){ &live->warnings, &warnings_to_nowhere, &warnings_to_nowhere };
	live->symbols.sources.details = &warnings_to_nowhere;
	options.symbols = &live->symbols;
	options.store_no_names = options.recorder.target.waits_for_vms = true;
	options.recorder.live_fd = file;
	struct error *err = opened_sources_unshare(&live->symbols);
	if (!err)
		err = recording_run(&options, &result);
	if (err)
		send_message(messages, MESSAGE_FAILURE, error_message(err));
	_exit(err != NULL);
}

static struct error *start_recorder(struct live *live)
{
	int file = memfd_create("kvmprof", MFD_CLOEXEC), messages[2];
	pid_t parent = getpid();

	if (file < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, messages))
		return error_from_errno(errno, "cannot start the recorder");
	live->reader = reader_follow(file);
	live->message_fd = messages[0];
	live->recorder = fork();
	if (!live->recorder)
		become_recorder(live, parent, file, messages[1]);
	close(messages[1]);
	live->due_ns = now_ns() + LAG_NS;
	live->read_ns = live->lost_before = 0;
	return live->recorder < 0 ? error_from_errno(errno, "cannot start the recorder") : NULL;
}

struct error *live_create(const struct live_options *options, struct live **ret)
{
	SCOPED(live_release) struct live *live = g_new(struct live, 1);
	struct message_sinks sinks = options->recording->sinks;
	sigset_t endings;

	*live = (struct live){ *options, .signal_fd = -1, .message_fd = -1 };
	init_profiles(live);
	live->warnings = (struct warnings){ relay_warning, live };
	sinks.warnings = &live->warnings;
	TRY(opened_sources_init(&live->symbols, options->sources, &sinks));
	live->is_muted = options->keeps_messages;
	if (live->is_muted)
		live->symbols.sources.details = &warnings_to_nowhere;
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	signal(SIGCHLD, SIG_DFL);
	live->signal_fd = signalfd(-1, &endings, SFD_CLOEXEC);
	TRY(start_recorder(live));
	*ret = TAKE(live);
	return NULL;
}

bool live_has_ended(const struct live *live)
{
	return live->has_ended;
}

const char *live_message(const struct live *live)
{
	return live->warning;
}

/* Returns false once the recorder has closed its end. */
static bool read_messages(struct live *live)
{
	char text[LONGEST_MESSAGE + 1];
	ssize_t size;

	while ((size = recv(live->message_fd, text, LONGEST_MESSAGE, 0)) > 0) {
		text[size] = '\0';
		if (*text == MESSAGE_FAILURE) {
			g_free(live->failure);
			live->failure = g_strdup(text + 1);
			continue;
		}
		g_free(live->warning);
		live->warning = g_strconcat("warning: ", text + 1, NULL);
		relay_warning(live, text + 1);
	}
	return size != 0;
}

/* A recorder whose target is every VM ends by itself only when the reader has fallen far behind. */
static struct error *reap_recorder(struct live *live)
{
	const struct recording_options *recording = live->options.recording;
	int status = 0;

	waitpid(live->recorder, &status, 0);
	live->recorder = 0;
	if (status)
		return error_new("%s", WIFEXITED(status) && live->failure ? live->failure
									  : "the recorder was killed");
	live->has_ended = recording->recorder.target.pids->len || recording->guests.domains->len;
	stop_recorder(live);
	return live->has_ended ? NULL : start_recorder(live);
}

static struct error *read_interval(struct live *live, uint64_t until_ns)
{
	const struct opened_sources *symbols = &live->symbols;
	struct pipeline_options options = {
		.samples = PROFILE_SAMPLES,
		.exits = { exit_profile_add, &live->interval.exits, live->options.device },
		.goes_on = true,
		.guest_code = symbols->options.guest_code,
		.start_ns = live->read_ns,
		.end_ns = until_ns,
	};
	g_autoptr(GDateTime) time = g_date_time_new_now_local();

	deinit_profiles(live);
	init_profiles(live);
	if (!live->interval.pipeline) {
		live->interval.pipeline = pipeline_create(live->reader, &symbols->sources, &options);
		live->born_ns = now_ns();
	}
	if (!live->interval.pipeline->exits)
		return error_new("the format of this kernel's kvm:kvm_exit cannot be read");
	exits_forget_times(live->interval.pipeline->exits);
	TRY(pipeline_analyse(live->interval.pipeline, &options, symbols->sources.warnings, profile_add,
			     &live->interval.profile));
	live->interval.elapsed_ns = until_ns - live->read_ns;
	live->read_ns = until_ns;
	live->interval.lost = live->interval.pipeline->recording->lost - live->lost_before;
	live->lost_before += live->interval.lost;
	g_free(live->interval.title);
	live->interval.title = g_date_time_format(time, "%T");
	live->has_ended = ++live->interval.number == live->options.updates;
	return NULL;
}

static bool needs_renewal(const struct live *live)
{
	const struct pipeline *pipeline = live->interval.pipeline;

	return pipeline && (now_ns() - live->born_ns > live->options.renew_ns ||
			    pipeline->machines->host->threads.all->len +
					    g_hash_table_size(pipeline->machines->guest_tasks.tasks) +
					    pipeline->locations.table.count >
				    MOST_REMEMBERED);
}

/* The first interval starts with the first sample, and is read once the processes in it are described. */
static struct error *catch_up(struct live *live, struct live_interval **ret)
{
	uint64_t now = now_ns();

	TRY(reader_catch_up(live->reader, now - LAG_NS));
	if (!live->read_ns) {
		const struct recording *recording = reader_recording(live->reader);
		uint64_t first_ns = recording->has_rounds ? recording->first_sample_ns : UINT64_MAX;
		live->read_ns = first_ns == UINT64_MAX ? 0 : first_ns;
		live->due_ns =
			live->read_ns ? first_ns + live->options.interval_ns + LAG_NS : now + LAG_NS / 2;
		return NULL;
	}
	live->due_ns = now + live->options.interval_ns;
	*ret = &live->interval;
	return read_interval(live, now - LAG_NS);
}

struct error *live_wait(struct live *live, int input_fd, struct live_interval **ret)
{
	*ret = NULL;
	if (needs_renewal(live)) {
		stop_recorder(live);
		TRY(start_recorder(live));
	}
	struct pollfd fds[] = { { live->signal_fd, POLLIN, 0 },
				{ live->message_fd, POLLIN, 0 },
				{ input_fd, POLLIN, 0 } };
	uint64_t now = now_ns();
	poll(fds, G_N_ELEMENTS(fds),
	     (int)MIN((live->due_ns - MIN(live->due_ns, now)) / 1000000 + 1, INT32_MAX));
	live->has_ended = fds[0].revents || fds[2].revents & (POLLHUP | POLLERR);
	if (live->has_ended)
		return NULL;
	if (fds[1].revents && !read_messages(live))
		return reap_recorder(live);
	return now_ns() >= live->due_ns ? catch_up(live, ret) : NULL;
}
