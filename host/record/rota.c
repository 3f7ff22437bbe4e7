#include "host/record/rota.h"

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
	int stop_fd, start_fd; /* Closing the first stops it, also when the rota is killed. */
	uint64_t length_ns, deadline_ns;
};

/* The period that started last. */
struct latest {
	pid_t pid;
	uint64_t start_ns, stop_ns; /* The second may lie ahead. */
	uint64_t nearly_full_ns; /* Or 0. */
};

struct rota {
	const struct rota_options *options;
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

static void send_news(const struct turn *turn, enum news_kind kind, uint64_t time_ns)
{
	struct news news = { kind, getpid(), time_ns };

	TEMP_FAILURE_RETRY(write(turn->news_fd, &news, sizeof(news)));
}

void turn_announce(const struct turn *turn, uint64_t start_ns)
{
	send_news(turn, NEWS_STARTED, start_ns);
}

/* The last quarter is for the samples until the next period is ready, and for names. */
void turn_report_size(const struct turn *turn, uint64_t size, bool is_full)
{
	if (turn->max_size && (is_full || size > turn->max_size / 4 * 3))
		send_news(turn, NEWS_NEARLY_FULL, now_ns());
	if (is_full)
		send_news(turn, NEWS_FULL, now_ns());
}

static struct worker *find_worker(struct rota *rota, pid_t pid)
{
	for (size_t i = 0; i < rota->count; i++) {
		if (rota->workers[i].pid == pid)
			return &rota->workers[i];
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

static void stop(struct rota *rota)
{
	if (rota->stopped_ns)
		return;
	for (size_t i = 0; i < rota->count; i++)
		worker_stop(&rota->workers[i]);
	rota->stopped_ns = now_ns();
	rota->left_ns = 0;
}

static void skip_period(struct rota *rota)
{
	rota->preparing = 0;
	rota->due_ns = now_or_later_ns(rota->due_ns) + rota->options->every_ns;
}

static void count_failure(struct rota *rota)
{
	rota->failed++;
	if (!rota->succeeded)
		stop(rota);
}

/* A period keeps the pipe of news open for reading too, so that it can outlive a killed rota. */
static struct error *fork_worker(struct rota *rota, struct worker *worker)
{
	const struct rota_options *options = rota->options;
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
	for (size_t i = 0; i < rota->count; i++)
		worker_deinit(&rota->workers[i]);
	signals_disregard(&rota->signals);
	exit(options->run(options->context,
			  &(struct turn){ rota->due_ns, worker->length_ns, options->max_size, stop_fd,
					  worker->start_fd, rota->news[1] }));
}

static void launch(struct rota *rota)
{
	const struct rota_options *options = rota->options;
	struct worker worker = { .stop_fd = -1, .length_ns = MIN(options->every_ns, rota->left_ns) };

	if ((rota->failure = options->prepare(options->context))) {
		stop(rota);
		return;
	}
	rota->left_ns -= options->duration_ns ? worker.length_ns : 0;
	if (warnings_take(options->warnings, fork_worker(rota, &worker))) {
		worker_deinit(&worker);
		skip_period(rota);
		count_failure(rota);
		return;
	}
	worker.deadline_ns = now_ns() + LEAD_NS + worker.length_ns + PATIENCE_NS;
	rota->preparing = worker.pid;
	rota->workers[rota->count++] = worker;
}

/* The rest of the period's time goes back to the run's duration. */
static void bring_next_forward(struct rota *rota, uint64_t time_ns)
{
	struct latest *latest = &rota->latest;

	if (latest->nearly_full_ns || rota->stopped_ns)
		return;
	latest->nearly_full_ns = MAX(time_ns, latest->start_ns + SHORTEST_PERIOD_NS);
	rota->due_ns = MIN(rota->due_ns, latest->nearly_full_ns);
	if (rota->options->duration_ns)
		rota->left_ns += latest->stop_ns - MIN(latest->stop_ns, latest->nearly_full_ns);
}

static void hand_over(struct rota *rota, struct news started)
{
	const struct latest *latest = &rota->latest;
	const struct worker *worker = find_worker(rota, started.pid);
	uint64_t stop_ns = MIN(latest->stop_ns, started.time_ns);

	if (latest->pid && started.time_ns > stop_ns + NOTABLE_GAP_NS)
		warnings_add(rota->options->warnings, "%.1f s between two periods were not recorded",
			     (double)(started.time_ns - stop_ns) / SECOND_NS);
	if (latest->nearly_full_ns) {
		worker_stop(find_worker(rota, latest->pid));
		if (rota->options->duration_ns)
			rota->left_ns -= MIN(rota->left_ns, stop_ns - MIN(stop_ns, latest->nearly_full_ns));
	}
	rota->latest = (struct latest){ started.pid, started.time_ns,
					started.time_ns + (worker ? worker->length_ns : 0) };
	rota->due_ns = started.time_ns + rota->options->every_ns;
	rota->preparing = 0;
}

static void read_news(struct rota *rota)
{
	for (struct news news; read(rota->news[0], &news, sizeof(news)) == sizeof(news);) {
		if (news.kind == NEWS_STARTED)
			hand_over(rota, news);
		else if (news.pid == rota->latest.pid && news.kind == NEWS_NEARLY_FULL)
			bring_next_forward(rota, news.time_ns);
		else if (news.pid == rota->latest.pid)
			rota->latest.stop_ns = MIN(rota->latest.stop_ns, news.time_ns);
	}
}

static void account_for(struct rota *rota, pid_t pid, int status)
{
	if (WIFSIGNALED(status))
		warnings_add(rota->options->warnings, "a period is lost: %s", g_strsignal(WTERMSIG(status)));
	bool was_needless = pid == rota->preparing && !rota->options->has_target(rota->options->context);
	if (pid == rota->preparing)
		skip_period(rota);
	if (!status)
		rota->succeeded++;
	else if (!was_needless)
		count_failure(rota);
}

static void reap(struct rota *rota)
{
	for (size_t i = rota->count; i--;) {
		struct worker worker = rota->workers[i];
		int status = 0;
		if (waitpid(worker.pid, &status, WNOHANG)) {
			read_news(rota);
			worker_deinit(&rota->workers[i]);
			rota->workers[i] = rota->workers[--rota->count];
			account_for(rota, worker.pid, status);
		} else if (now_ns() > worker.deadline_ns) {
			kill(worker.pid, SIGKILL);
		}
	}
}

/* A second signal gives the last periods up. Some senders, such as timeout(1), send the first one twice. */
static void obey_signals(struct rota *rota)
{
	if (!signals_read(&rota->signals))
		return;
	for (size_t i = 0; rota->stopped_ns && now_ns() > rota->stopped_ns + SECOND_NS && i < rota->count;
	     i++)
		kill(rota->workers[i].pid, SIGKILL);
	stop(rota);
}

static uint64_t time_to_launch_ns(const struct rota *rota)
{
	uint64_t lead_ns = MIN(LEAD_NS, rota->options->every_ns);

	if (!rota->left_ns || rota->preparing || rota->count == MOST_AT_ONCE)
		return UINT64_MAX;
	return time_until_ns(rota->due_ns - MIN(rota->due_ns, lead_ns));
}

/* For a period that was told of a later start than is now due. */
static uint64_t time_to_hurry_ns(struct rota *rota)
{
	const struct worker *next = find_worker(rota, rota->preparing);

	return next && next->start_fd >= 0 && rota->latest.nearly_full_ns ? time_until_ns(rota->due_ns)
									  : UINT64_MAX;
}

static void hurry(struct worker *worker)
{
	eventfd_write(worker->start_fd, 1);
	close(fd_take(&worker->start_fd));
}

static void run_periods(struct rota *rota)
{
	while (rota->count || rota->left_ns) {
		struct pollfd fds[] = { { rota->signals.fd, POLLIN, 0 }, { rota->news[0], POLLIN, 0 } };
		uint64_t launch_ns = time_to_launch_ns(rota), hurry_ns = time_to_hurry_ns(rota);
		uint64_t wait_ms = MIN(launch_ns, hurry_ns) / 1000000 + 1;
		poll(fds, G_N_ELEMENTS(fds), (int)MIN(wait_ms, LONGEST_WAIT_MS));
		obey_signals(rota);
		read_news(rota);
		reap(rota);
		if (!rota->options->has_target(rota->options->context))
			stop(rota);
		if (!time_to_launch_ns(rota))
			launch(rota);
		if (!time_to_hurry_ns(rota))
			hurry(find_worker(rota, rota->preparing));
	}
}

static void rota_deinit(struct rota *rota)
{
	fd_release(&rota->news[0]);
	fd_release(&rota->news[1]);
	fd_release(&rota->signals.fd);
}

struct error *rota_run(const struct rota_options *options)
{
	SCOPED(rota_deinit)
	struct rota rota = {
		.options = options,
		.signals.fd = -1,
		.news = { -1, -1 },
		.left_ns = options->duration_ns ? options->duration_ns : UINT64_MAX,
	};

	TRY(signals_catch(&rota.signals));
	if (pipe2(rota.news, O_CLOEXEC | O_NONBLOCK))
		return error_from_errno(errno, "cannot start a period");
	run_periods(&rota);
	TRY(rota.failure);
	return rota.failed ? error_new("%" PRIu64 " period%s not written", rota.failed,
				       rota.failed == 1 ? " was" : "s were")
			   : NULL;
}
