#include "host/record/rota.h"

#include "host/base/clock.h"
#include "host/record/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>

#define LEAD_NS (15 * SECOND_NS) /* More than the recorder waits for guests' kernels. */
#define PATIENCE_NS (300 * SECOND_NS) /* For a period to finish. */
#define NOTABLE_GAP_NS (SECOND_NS / 10)

enum {
	MOST_AT_ONCE = 4,
	LONGEST_WAIT_MS = 1000,
};

struct worker {
	pid_t pid;
	uint64_t deadline_ns;
};

struct rota {
	const struct rota_options *options;
	struct signals signals;
	int stop[2], news[2];
	struct worker workers[MOST_AT_ONCE];
	size_t count;
	pid_t preparing; /* The one that has yet to start sampling, or 0. */
	uint64_t due_ns; /* When the next period is to start. */
	uint64_t covered_ns; /* When the last one that started stops, or 0. */
	uint64_t left_ns; /* Of the duration, for the periods that have no process yet. */
	uint64_t stopped_ns; /* Or 0. */
	uint64_t succeeded, failed;
};

void turn_announce(const struct turn *turn, uint64_t start_ns)
{
	TEMP_FAILURE_RETRY(write(turn->news_fd, &start_ns, sizeof(start_ns)));
}

static void stop(struct rota *rota)
{
	if (rota->stopped_ns)
		return;
	close(fd_take(&rota->stop[1]));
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
static void launch(struct rota *rota)
{
	const struct rota_options *options = rota->options;
	struct turn turn = { rota->due_ns, MIN(options->every_ns, rota->left_ns), rota->stop[0],
			     rota->news[1] };
	pid_t pid = fork();

	if (!pid) {
		close(rota->stop[1]);
		signals_disregard(&rota->signals);
		exit(options->run(options->context, &turn));
	}
	rota->left_ns -= options->duration_ns ? turn.length_ns : 0;
	if (pid < 0) {
		warnings_take(options->warnings, error_from_errno(errno, "cannot start a period"));
		skip_period(rota);
		count_failure(rota);
		return;
	}
	rota->preparing = pid;
	rota->workers[rota->count++] =
		(struct worker){ pid, now_ns() + LEAD_NS + turn.length_ns + PATIENCE_NS };
}

static void read_news(struct rota *rota)
{
	uint64_t start_ns;

	if (read(rota->news[0], &start_ns, sizeof(start_ns)) != sizeof(start_ns))
		return;
	if (rota->covered_ns && start_ns > rota->covered_ns + NOTABLE_GAP_NS)
		warnings_add(rota->options->warnings, "%.1f s between two periods were not recorded",
			     (double)(start_ns - rota->covered_ns) / SECOND_NS);
	rota->due_ns = rota->covered_ns = start_ns + rota->options->every_ns;
	rota->preparing = 0;
}

static void account_for(struct rota *rota, pid_t pid, int status)
{
	read_news(rota);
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

static void run_periods(struct rota *rota)
{
	while (rota->count || rota->left_ns) {
		struct pollfd fds[] = { { rota->signals.fd, POLLIN, 0 }, { rota->news[0], POLLIN, 0 } };
		uint64_t wait_ms = time_to_launch_ns(rota) / 1000000 + 1;
		poll(fds, G_N_ELEMENTS(fds), (int)MIN(wait_ms, LONGEST_WAIT_MS));
		obey_signals(rota);
		read_news(rota);
		reap(rota);
		if (!rota->options->has_target(rota->options->context))
			stop(rota);
		if (!time_to_launch_ns(rota))
			launch(rota);
	}
}

static void rota_deinit(struct rota *rota)
{
	for (size_t end = 0; end < 2; end++) {
		fd_release(&rota->stop[end]);
		fd_release(&rota->news[end]);
	}
	fd_release(&rota->signals.fd);
}

struct error *rota_run(const struct rota_options *options)
{
	SCOPED(rota_deinit)
	struct rota rota = {
		.options = options,
		.signals.fd = -1,
		.stop = { -1, -1 },
		.news = { -1, -1 },
		.left_ns = options->duration_ns ? options->duration_ns : UINT64_MAX,
	};

	TRY(signals_catch(&rota.signals));
	if (pipe2(rota.stop, O_CLOEXEC) || pipe2(rota.news, O_CLOEXEC | O_NONBLOCK))
		return error_from_errno(errno, "cannot start a period");
	run_periods(&rota);
	return rota.failed ? error_new("%" PRIu64 " period%s not written", rota.failed,
				       rota.failed == 1 ? " was" : "s were")
			   : NULL;
}
