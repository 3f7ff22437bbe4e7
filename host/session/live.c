#include "host/session/live.h"

#include "guest/testprog/recognise.h"
#include "host/base/clock.h"
#include "host/cli/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define LAG_NS (SECOND_NS / 2) /* By then every CPU's records of a moment have been written. */

enum {
	LIVE_FREQUENCY_HZ = 299,
	MOST_REMEMBERED = 200000, /* Threads, guests' tasks and addresses. */
};

#define AT(field) offsetof(struct live, field)

const struct flag live_flag_table[] = {
	{ 'd', "interval", "SECONDS", flag_set_seconds, AT(interval_ns), "between updates (1)" },
	{ 0, "display", "SECONDS", flag_set_seconds, AT(interval_ns) },
	{ 'n', "updates", "N", flag_set_count, AT(frames), "end after this many" },
	{ 'm', "mmap-pages", "N", flag_set_count, AT(record.ring_pages),
	  "pages in each CPU's buffer (1024)" },
	{ 0, "renew", "SECONDS", flag_set_seconds, AT(lifetime_ns), "start afresh after this long (600)" },
	{ 'a', "all-cpus", NULL, flag_ignore },
	{ 0 },
};

static void init_profiles(struct live *live)
{
	live->exits = (struct exit_profile){ .slow_ns = live->slow_ns };
	exit_profile_init(&live->exits);
	profile_init(&live->profile, false, false);
}

static void deinit_profiles(struct live *live)
{
	exit_profile_deinit(&live->exits);
	profile_deinit(&live->profile);
}

void live_init(struct live *live, char **argv)
{
	*live = (struct live){
		.interval_ns = SECOND_NS, .lifetime_ns = 600 * SECOND_NS, .signal_fd = -1, .message_fd = -1
	};
	record_flags_init(&live->record, argv);
	live->record.quiet = live->record.store_no_names = true;
	live->record.options.sampling.exits = live->record.options.target.waits_for_vms = true;
	live->record.options.sampling.frequency_hz = LIVE_FREQUENCY_HZ;
	init_profiles(live);
}

static void stop_recorder(struct live *live)
{
	if (live->recorder > 0) {
		kill(live->recorder, SIGKILL);
		waitpid(live->recorder, NULL, 0);
	}
	g_clear_pointer(&live->pipeline, pipeline_destroy);
	g_clear_pointer(&live->reader, reader_destroy);
	fd_release(&live->message_fd);
	live->message_fd = -1;
	live->recorder = 0;
}

void live_deinit(struct live *live)
{
	stop_recorder(live);
	deinit_profiles(live);
	record_flags_deinit(&live->record);
	fd_release(&live->signal_fd);
	g_free(live->message);
	g_free(live->title);
}

static G_NORETURN void become_recorder(struct live *live, pid_t parent, int file, int messages)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(0);
	signal(SIGTSTP, SIG_DFL); /* The screen's handler would draw. */
	dup2(messages, STDERR_FILENO);
	live->record.symbols.sources.warnings = &warnings_to_stderr;
	live->record.options.live_fd = file;
	_exit(record_run(&live->record));
}

static struct error *start_recorder(struct live *live)
{
	int file = memfd_create("kvmprof", MFD_CLOEXEC), messages[2];
	pid_t parent = getpid();

	if (file < 0 || pipe2(messages, O_CLOEXEC | O_NONBLOCK))
		return error_from_errno(errno, "cannot start the recorder");
	live->reader = reader_follow(file);
	live->message_fd = messages[0];
	live->recorder = fork();
	if (!live->recorder)
		become_recorder(live, parent, file, messages[1]);
	close(messages[1]);
	live->born_ns = now_ns();
	live->due_ns = live->born_ns + LAG_NS;
	live->read_ns = live->lost_before = 0;
	return live->recorder < 0 ? error_from_errno(errno, "cannot start the recorder") : NULL;
}

struct error *live_start(struct live *live)
{
	sigset_t endings;

	TRY(symbol_flags_open(&live->record.symbols));
	if (live->keeps_messages)
		live->record.symbols.sources.warnings = live->record.symbols.sources.details =
			&warnings_to_nowhere;
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	signal(SIGCHLD, SIG_DFL);
	live->signal_fd = signalfd(-1, &endings, SFD_CLOEXEC);
	return start_recorder(live);
}

/* Returns false once the recorder has closed its end. */
static bool read_messages(struct live *live)
{
	char text[1 << 16];
	ssize_t size = read(live->message_fd, text, sizeof(text) - 1);

	text[MAX(size, 0)] = '\0';
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (!g_str_has_prefix(line, MESSAGE_PREFIX))
			continue;
		g_free(live->message);
		live->message = g_strdup(line + strlen(MESSAGE_PREFIX));
		if (!live->keeps_messages && g_str_has_prefix(live->message, "warning: "))
			message_print("%s", live->message);
	}
	return size != 0;
}

/* One that has every VM for its target ends by itself only when this side has fallen far behind. */
static struct error *reap_recorder(struct live *live)
{
	const struct record_flags *record = &live->record;
	int status = 0;

	waitpid(live->recorder, &status, 0);
	live->recorder = 0;
	if (status)
		return error_new("%s", WIFEXITED(status) && live->message ? live->message
									  : "the recorder was killed");
	live->has_ended = record->options.target.pids->len || record->guests.domains->len;
	stop_recorder(live);
	return live->has_ended ? NULL : start_recorder(live);
}

static struct error *read_interval(struct live *live, uint64_t until_ns)
{
	const struct symbol_flags *symbols = &live->record.symbols;
	struct pipeline_options options = {
		.samples = PROFILE_SAMPLES,
		.exits = { exit_profile_add, &live->exits, live->device },
		.goes_on = true,
		.start_ns = live->read_ns,
		.end_ns = until_ns,
	};
	g_autoptr(GDateTime) time = g_date_time_new_now_local();

	deinit_profiles(live);
	init_profiles(live);
	if (!live->pipeline)
		live->pipeline = pipeline_create(live->reader, &symbols->sources, &options);
	if (!live->pipeline->exits)
		return error_new("the format of this kernel's kvm:kvm_exit cannot be read");
	exits_forget_times(live->pipeline->exits);
	TRY(pipeline_run(live->pipeline, &options, symbols->sources.warnings, profile_add, &live->profile));
	testprog_recognise(&live->pipeline->locations, &symbols->sources, symbols->guest_code);
	pipeline_name(live->pipeline);
	live->elapsed_ns = until_ns - live->read_ns;
	live->read_ns = until_ns;
	live->lost = live->pipeline->recording->lost - live->lost_before;
	live->lost_before += live->lost;
	g_free(live->title);
	live->title = g_date_time_format(time, "%T");
	live->has_ended = ++live->frames_made == live->frames;
	return NULL;
}

static bool is_worn(const struct live *live)
{
	const struct pipeline *pipeline = live->pipeline;

	return pipeline && (now_ns() - live->born_ns > live->lifetime_ns ||
			    pipeline->machines->host->threads.all->len +
					    g_hash_table_size(pipeline->machines->guest_tasks.tasks) +
					    pipeline->locations.table.count >
				    MOST_REMEMBERED);
}

/* The first interval starts with the first sample, and is read once the processes in it are described. */
static struct error *catch_up(struct live *live, bool *ret_is_new)
{
	uint64_t now = now_ns();

	TRY(reader_catch_up(live->reader, now - LAG_NS));
	if (!live->read_ns) {
		const struct recording *recording = reader_recording(live->reader);
		uint64_t first_ns = recording->has_rounds ? recording->first_sample_ns : UINT64_MAX;
		live->read_ns = first_ns == UINT64_MAX ? 0 : first_ns;
		live->due_ns = live->read_ns ? first_ns + live->interval_ns + LAG_NS : now + LAG_NS / 2;
		return NULL;
	}
	live->due_ns = now + live->interval_ns;
	*ret_is_new = true;
	return read_interval(live, now - LAG_NS);
}

struct error *live_wait(struct live *live, int input_fd, bool *ret_is_new)
{
	*ret_is_new = false;
	if (is_worn(live)) {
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
	return now_ns() >= live->due_ns ? catch_up(live, ret_is_new) : NULL;
}
