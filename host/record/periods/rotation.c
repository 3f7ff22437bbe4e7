#include "host/record/periods/rotation.h"

#include "host/base/clock.h"
#include "host/record/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#define LEAD_NS (15 * SECOND_NS) /* More than the recorder waits for guests' kernels. */
#define PATIENCE_NS (300 * SECOND_NS) /* For a period to finish. */
#define NOTABLE_GAP_NS (SECOND_NS / 10)
#define SHORTEST_PERIOD_NS SECOND_NS

enum {
	MOST_AT_ONCE = 4,
	LONGEST_WAIT_MS = 1000,
};

struct news {
	enum news_kind {
		NEWS_STARTED,
		NEWS_NEARLY_FULL,
		NEWS_FULL,
	} kind;
	pid_t pid;
	uint64_t time_ns;
};

struct worker {
	pid_t pid;
	int stop_fd, start_fd; /* Closing the first stops it, also when the rotation is killed. */
	uint64_t length_ns, deadline_ns;
};

/* The period that started last. */
struct latest {
	pid_t pid;
	uint64_t start_ns, stop_ns; /* The second may lie ahead. */
	uint64_t nearly_full_ns; /* Or 0. */
};

struct rotation {
	const struct rotation_options *options;
	struct signals signals;
	int news[2];
	struct worker workers[MOST_AT_ONCE];
	size_t count;
	pid_t preparing; /* The one that has yet to start sampling, or 0. */
	struct latest latest;
	uint64_t due_ns; /* When the next period is to start. */
	uint64_t left_ns; /* Of the duration, for the periods that have no process yet. */
	uint64_t stopped_ns; /* Or 0. */
	uint64_t succeeded, failed;
	struct error *failure; /* What ended the run, or NULL. */
};

static void send_news(const struct period *period, enum news_kind kind, uint64_t time_ns)
{
	struct news news = { kind, getpid(), time_ns };

	TEMP_FAILURE_RETRY(write(period->news_fd, &news, sizeof(news)));
}

void period_announce(const struct period *period, uint64_t start_ns)
{
	send_news(period, NEWS_STARTED, start_ns);
}

/* The last quarter is for the samples until the next period is ready, and for names. */
void period_report_size(const struct period *period, uint64_t size, bool is_full)
{
	if (period->max_size && (is_full || size > period->max_size / 4 * 3))
		send_news(period, NEWS_NEARLY_FULL, now_ns());
	if (is_full)
		send_news(period, NEWS_FULL, now_ns());
}

static struct worker *find_worker(struct rotation *rotation, pid_t pid)
{
	for (size_t i = 0; i < rotation->count; i++) {
		if (rotation->workers[i].pid == pid)
			return &rotation->workers[i];
	}
	return NULL;
}

static void worker_stop(struct worker *worker)
{
	if (worker && worker->stop_fd >= 0)
		close(fd_take(&worker->stop_fd));
}

static void worker_deinit(struct worker *worker)
{
	worker_stop(worker);
	fd_release(&worker->start_fd);
}

static void stop(struct rotation *rotation)
{
	if (rotation->stopped_ns)
		return;
	for (size_t i = 0; i < rotation->count; i++)
		worker_stop(&rotation->workers[i]);
	rotation->stopped_ns = now_ns();
	rotation->left_ns = 0;
}

static void skip_period(struct rotation *rotation)
{
	rotation->preparing = 0;
	rotation->due_ns = now_or_later_ns(rotation->due_ns) + rotation->options->every_ns;
}

static void count_failure(struct rotation *rotation)
{
	rotation->failed++;
	if (!rotation->succeeded)
		stop(rotation);
}

/* A period keeps the pipe of news open for reading too, so that it can outlive a killed rotation. */
static struct error *fork_worker(struct rotation *rotation, struct worker *worker)
{
	const struct rotation_options *options = rotation->options;
	int stop_pipe[2];

	worker->start_fd = eventfd(0, EFD_CLOEXEC);
	if (worker->start_fd < 0 || pipe2(stop_pipe, O_CLOEXEC))
		return error_from_errno(errno, "cannot start a period");
	SCOPED(fd_release) int stop_fd = stop_pipe[0];
	worker->stop_fd = stop_pipe[1];
	worker->pid = fork();
	if (worker->pid)
		return worker->pid < 0 ? error_from_errno(errno, "cannot start a period") : NULL;
	worker_stop(worker);
	for (size_t i = 0; i < rotation->count; i++)
		worker_deinit(&rotation->workers[i]);
	signals_disregard(&rotation->signals);
	exit(options->run(options->context,
			  &(struct period){ rotation->due_ns, worker->length_ns, options->max_size, stop_fd,
					    worker->start_fd, rotation->news[1] }));
}

static void launch(struct rotation *rotation)
{
	const struct rotation_options *options = rotation->options;
	struct worker worker = { .stop_fd = -1, .length_ns = MIN(options->every_ns, rotation->left_ns) };

	if ((rotation->failure = options->prepare(options->context))) {
		stop(rotation);
		return;
	}
	rotation->left_ns -= options->duration_ns ? worker.length_ns : 0;
	if (warnings_take(options->warnings, fork_worker(rotation, &worker))) {
		worker_deinit(&worker);
		skip_period(rotation);
		count_failure(rotation);
		return;
	}
	worker.deadline_ns = now_ns() + LEAD_NS + worker.length_ns + PATIENCE_NS;
	rotation->preparing = worker.pid;
	rotation->workers[rotation->count++] = worker;
}

/* The rest of the period's time goes back to the run's duration. */
static void bring_next_forward(struct rotation *rotation, uint64_t time_ns)
{
	struct latest *latest = &rotation->latest;

	if (latest->nearly_full_ns || rotation->stopped_ns)
		return;
	latest->nearly_full_ns = MAX(time_ns, latest->start_ns + SHORTEST_PERIOD_NS);
	rotation->due_ns = MIN(rotation->due_ns, latest->nearly_full_ns);
	if (rotation->options->duration_ns)
		rotation->left_ns += latest->stop_ns - MIN(latest->stop_ns, latest->nearly_full_ns);
}

static void hand_over(struct rotation *rotation, struct news started)
{
	const struct latest *latest = &rotation->latest;
	const struct worker *worker = find_worker(rotation, started.pid);
	uint64_t stop_ns = MIN(latest->stop_ns, started.time_ns);

	if (latest->pid && started.time_ns > stop_ns + NOTABLE_GAP_NS)
		warnings_add(rotation->options->warnings, "%.1f s between two periods were not recorded",
			     (double)(started.time_ns - stop_ns) / SECOND_NS);
	if (latest->nearly_full_ns) {
		worker_stop(find_worker(rotation, latest->pid));
		if (rotation->options->duration_ns)
			rotation->left_ns -=
				MIN(rotation->left_ns, stop_ns - MIN(stop_ns, latest->nearly_full_ns));
	}
	rotation->latest = (struct latest){ started.pid, started.time_ns,
					    started.time_ns + (worker ? worker->length_ns : 0) };
	rotation->due_ns = started.time_ns + rotation->options->every_ns;
	rotation->preparing = 0;
}

static void read_news(struct rotation *rotation)
{
	for (struct news news; read(rotation->news[0], &news, sizeof(news)) == sizeof(news);) {
		if (news.kind == NEWS_STARTED)
			hand_over(rotation, news);
		else if (news.pid == rotation->latest.pid && news.kind == NEWS_NEARLY_FULL)
			bring_next_forward(rotation, news.time_ns);
		else if (news.pid == rotation->latest.pid)
			rotation->latest.stop_ns = MIN(rotation->latest.stop_ns, news.time_ns);
	}
}

static void account_for(struct rotation *rotation, pid_t pid, int status)
{
	if (WIFSIGNALED(status))
		warnings_add(rotation->options->warnings, "a period is lost: %s",
			     g_strsignal(WTERMSIG(status)));
	bool was_needless =
		pid == rotation->preparing && !rotation->options->has_target(rotation->options->context);
	if (pid == rotation->preparing)
		skip_period(rotation);
	if (!status)
		rotation->succeeded++;
	else if (!was_needless)
		count_failure(rotation);
}

static void reap(struct rotation *rotation)
{
	for (size_t i = rotation->count; i--;) {
		struct worker worker = rotation->workers[i];
		int status = 0;
		if (waitpid(worker.pid, &status, WNOHANG)) {
			read_news(rotation);
			worker_deinit(&rotation->workers[i]);
			rotation->workers[i] = rotation->workers[--rotation->count];
			account_for(rotation, worker.pid, status);
		} else if (now_ns() > worker.deadline_ns) {
			kill(worker.pid, SIGKILL);
		}
	}
}

/* A second signal gives the last periods up. Some senders, such as timeout(1), send the first one twice. */
static void obey_signals(struct rotation *rotation)
{
	if (!signals_read(&rotation->signals))
		return;
	for (size_t i = 0;
	     rotation->stopped_ns && now_ns() > rotation->stopped_ns + SECOND_NS && i < rotation->count; i++)
		kill(rotation->workers[i].pid, SIGKILL);
	stop(rotation);
}

static uint64_t time_to_launch_ns(const struct rotation *rotation)
{
	uint64_t lead_ns = MIN(LEAD_NS, rotation->options->every_ns);

	if (!rotation->left_ns || rotation->preparing || rotation->count == MOST_AT_ONCE)
		return UINT64_MAX;
	return time_until_ns(rotation->due_ns - MIN(rotation->due_ns, lead_ns));
}

/* For a period that was told of a later start than is now due. */
static uint64_t time_to_hurry_ns(struct rotation *rotation)
{
	const struct worker *next = find_worker(rotation, rotation->preparing);

	return next && next->start_fd >= 0 && rotation->latest.nearly_full_ns
		       ? time_until_ns(rotation->due_ns)
		       : UINT64_MAX;
}

static void hurry(struct worker *worker)
{
	eventfd_write(worker->start_fd, 1);
	close(fd_take(&worker->start_fd));
}

static void run_periods(struct rotation *rotation)
{
	while (rotation->count || rotation->left_ns) {
		struct pollfd fds[] = { { rotation->signals.fd, POLLIN, 0 },
					{ rotation->news[0], POLLIN, 0 } };
		uint64_t launch_ns = time_to_launch_ns(rotation), hurry_ns = time_to_hurry_ns(rotation);
		uint64_t wait_ms = MIN(launch_ns, hurry_ns) / 1000000 + 1;
		poll(fds, G_N_ELEMENTS(fds), (int)MIN(wait_ms, LONGEST_WAIT_MS));
		obey_signals(rotation);
		read_news(rotation);
		reap(rotation);
		if (!rotation->options->has_target(rotation->options->context))
			stop(rotation);
		if (!time_to_launch_ns(rotation))
			launch(rotation);
		if (!time_to_hurry_ns(rotation))
			hurry(find_worker(rotation, rotation->preparing));
	}
}

static void rotation_deinit(struct rotation *rotation)
{
	fd_release(&rotation->news[0]);
	fd_release(&rotation->news[1]);
	fd_release(&rotation->signals.fd);
}

struct error *rotation_run(const struct rotation_options *options)
{
	SCOPED(rotation_deinit)
	struct rotation rotation = {
		.options = options,
		.signals.fd = -1,
		.news = { -1, -1 },
		.left_ns = options->duration_ns ? options->duration_ns : UINT64_MAX,
	};

	TRY(signals_catch(&rotation.signals));
	if (pipe2(rotation.news, O_CLOEXEC | O_NONBLOCK))
		return error_from_errno(errno, "cannot start a period");
	run_periods(&rotation);
	TRY(rotation.failure);
	return rotation.failed ? error_new("%" PRIu64 " period%s not written", rotation.failed,
					   rotation.failed == 1 ? " was" : "s were")
			       : NULL;
}
