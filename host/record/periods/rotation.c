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

#define PREPARATION_NS (15 * SECOND_NS) /* Longer than the recorder waits for guests' kernels. */
#define FINISH_TIMEOUT_NS (300 * SECOND_NS) /* For a period to finish. */
#define NOTABLE_GAP_NS (SECOND_NS / 10)
#define SHORTEST_PERIOD_NS SECOND_NS

enum {
	MOST_AT_ONCE = 4,
	LONGEST_WAIT_MS = 1000,
};

/* What a period writes to the status pipe. */
struct period_status {
	enum status_kind {
		PERIOD_STARTED,
		PERIOD_NEARLY_FULL,
		PERIOD_FULL,
	} kind;
	pid_t pid;
	uint64_t time_ns;
};

struct period_process {
	pid_t pid;
	int stop_fd, start_fd; /* Closing stop_fd stops the period, also when the rotation is killed. */
	uint64_t length_ns, deadline_ns;
};

/* The period that started last. */
struct latest_period {
	pid_t pid;
	uint64_t start_ns, stop_ns; /* The stop may lie ahead. */
	uint64_t nearly_full_ns; /* Or 0. */
};

struct rotation {
	const struct rotation_options *options;
	struct signals signals;
	int status_pipe[2];
	struct period_process processes[MOST_AT_ONCE];
	size_t count;
	pid_t preparing; /* The period that has yet to start sampling, or 0. */
	struct latest_period latest;
	uint64_t due_ns; /* When the next period is to start. */
	uint64_t left_ns; /* Of the duration, for the periods that have no process yet. */
	uint64_t stopped_ns; /* Or 0. */
	uint64_t succeeded, failed;
	struct error *failure; /* What ended the run, or NULL. */
};

static void send_status(const struct period *period, enum status_kind kind, uint64_t time_ns)
{
	struct period_status status = { kind, getpid(), time_ns };

	TEMP_FAILURE_RETRY(write(period->status_fd, &status, sizeof(status)));
}

void period_announce(const struct period *period, uint64_t start_ns)
{
	send_status(period, PERIOD_STARTED, start_ns);
}

/* The last quarter of the size limit is for the samples until the next period is ready, and for names. */
void period_report_size(const struct period *period, uint64_t size, bool is_full)
{
	if (period->max_size && (is_full || size > period->max_size / 4 * 3))
		send_status(period, PERIOD_NEARLY_FULL, now_ns());
	if (is_full)
		send_status(period, PERIOD_FULL, now_ns());
}

static struct period_process *find_process(struct rotation *rotation, pid_t pid)
{
	for (size_t i = 0; i < rotation->count; i++) {
		if (rotation->processes[i].pid == pid)
			return &rotation->processes[i];
	}
	return NULL;
}

static void process_stop(struct period_process *process)
{
	if (process && process->stop_fd >= 0)
		close(fd_take(&process->stop_fd));
}

static void process_deinit(struct period_process *process)
{
	process_stop(process);
	fd_release(&process->start_fd);
}

static void stop(struct rotation *rotation)
{
	if (rotation->stopped_ns)
		return;
	for (size_t i = 0; i < rotation->count; i++)
		process_stop(&rotation->processes[i]);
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

/* A period keeps the status pipe open for reading too, so that it can outlive a killed rotation. */
static struct error *fork_process(struct rotation *rotation, struct period_process *process)
{
	const struct rotation_options *options = rotation->options;
	int stop_pipe[2];

	process->start_fd = eventfd(0, EFD_CLOEXEC);
	if (process->start_fd < 0 || pipe2(stop_pipe, O_CLOEXEC))
		return error_from_errno(errno, "cannot start a period");
	SCOPED(fd_release) int stop_fd = stop_pipe[0];
	process->stop_fd = stop_pipe[1];
	process->pid = fork();
	if (process->pid)
		return process->pid < 0 ? error_from_errno(errno, "cannot start a period") : NULL;
	process_stop(process);
	for (size_t i = 0; i < rotation->count; i++)
		process_deinit(&rotation->processes[i]);
	signals_disregard(&rotation->signals);
	exit(options->run(options->context,
			  &(struct period){ rotation->due_ns, process->length_ns, options->max_size, stop_fd,
					    process->start_fd, rotation->status_pipe[1] }));
}

static void launch(struct rotation *rotation)
{
	const struct rotation_options *options = rotation->options;
	struct period_process process = { .stop_fd = -1,
					  .length_ns = MIN(options->every_ns, rotation->left_ns) };

	if ((rotation->failure = options->prepare(options->context))) {
		stop(rotation);
		return;
	}
	rotation->left_ns -= options->duration_ns ? process.length_ns : 0;
	if (warnings_take(options->warnings, fork_process(rotation, &process))) {
		process_deinit(&process);
		skip_period(rotation);
		count_failure(rotation);
		return;
	}
	process.deadline_ns = now_ns() + PREPARATION_NS + process.length_ns + FINISH_TIMEOUT_NS;
	rotation->preparing = process.pid;
	rotation->processes[rotation->count++] = process;
}

/* The rest of the period's time goes back to the run's duration. */
static void bring_next_forward(struct rotation *rotation, uint64_t time_ns)
{
	struct latest_period *latest = &rotation->latest;

	if (latest->nearly_full_ns || rotation->stopped_ns)
		return;
	latest->nearly_full_ns = MAX(time_ns, latest->start_ns + SHORTEST_PERIOD_NS);
	rotation->due_ns = MIN(rotation->due_ns, latest->nearly_full_ns);
	if (rotation->options->duration_ns)
		rotation->left_ns += latest->stop_ns - MIN(latest->stop_ns, latest->nearly_full_ns);
}

static void hand_over(struct rotation *rotation, struct period_status started)
{
	const struct latest_period *latest = &rotation->latest;
	const struct period_process *process = find_process(rotation, started.pid);
	uint64_t stop_ns = MIN(latest->stop_ns, started.time_ns);

	if (latest->pid && started.time_ns > stop_ns + NOTABLE_GAP_NS)
		warnings_add(rotation->options->warnings, "%.1f s between two periods were not recorded",
			     (double)(started.time_ns - stop_ns) / SECOND_NS);
	if (latest->nearly_full_ns) {
		process_stop(find_process(rotation, latest->pid));
		if (rotation->options->duration_ns)
			rotation->left_ns -=
				MIN(rotation->left_ns, stop_ns - MIN(stop_ns, latest->nearly_full_ns));
	}
	rotation->latest = (struct latest_period){ started.pid, started.time_ns,
						   started.time_ns + (process ? process->length_ns : 0) };
	rotation->due_ns = started.time_ns + rotation->options->every_ns;
	rotation->preparing = 0;
}

static void read_status(struct rotation *rotation)
{
	for (struct period_status status;
	     read(rotation->status_pipe[0], &status, sizeof(status)) == sizeof(status);) {
		if (status.kind == PERIOD_STARTED)
			hand_over(rotation, status);
		else if (status.pid == rotation->latest.pid && status.kind == PERIOD_NEARLY_FULL)
			bring_next_forward(rotation, status.time_ns);
		else if (status.pid == rotation->latest.pid)
			rotation->latest.stop_ns = MIN(rotation->latest.stop_ns, status.time_ns);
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
		struct period_process process = rotation->processes[i];
		int status = 0;
		if (waitpid(process.pid, &status, WNOHANG)) {
			read_status(rotation);
			process_deinit(&rotation->processes[i]);
			rotation->processes[i] = rotation->processes[--rotation->count];
			account_for(rotation, process.pid, status);
		} else if (now_ns() > process.deadline_ns) {
			kill(process.pid, SIGKILL);
		}
	}
}

/* A second signal gives the last periods up. Some senders, such as timeout(1), send the first one twice. */
static void handle_signals(struct rotation *rotation)
{
	if (!signals_read(&rotation->signals))
		return;
	for (size_t i = 0;
	     rotation->stopped_ns && now_ns() > rotation->stopped_ns + SECOND_NS && i < rotation->count; i++)
		kill(rotation->processes[i].pid, SIGKILL);
	stop(rotation);
}

static uint64_t time_to_launch_ns(const struct rotation *rotation)
{
	uint64_t preparation_ns = MIN(PREPARATION_NS, rotation->options->every_ns);

	if (!rotation->left_ns || rotation->preparing || rotation->count == MOST_AT_ONCE)
		return UINT64_MAX;
	return time_until_ns(rotation->due_ns - MIN(rotation->due_ns, preparation_ns));
}

/* The prepared period starts early when the file of the one before it is nearly full. */
static uint64_t time_to_early_start_ns(struct rotation *rotation)
{
	const struct period_process *next = find_process(rotation, rotation->preparing);

	return next && next->start_fd >= 0 && rotation->latest.nearly_full_ns
		       ? time_until_ns(rotation->due_ns)
		       : UINT64_MAX;
}

static void start_early(struct period_process *process)
{
	eventfd_write(process->start_fd, 1);
	close(fd_take(&process->start_fd));
}

static void run_periods(struct rotation *rotation)
{
	while (rotation->count || rotation->left_ns) {
		struct pollfd fds[] = { { rotation->signals.fd, POLLIN, 0 },
					{ rotation->status_pipe[0], POLLIN, 0 } };
		uint64_t launch_ns = time_to_launch_ns(rotation),
			 early_start_ns = time_to_early_start_ns(rotation);
		uint64_t wait_ms = MIN(launch_ns, early_start_ns) / 1000000 + 1;
		poll(fds, G_N_ELEMENTS(fds), (int)MIN(wait_ms, LONGEST_WAIT_MS));
		handle_signals(rotation);
		read_status(rotation);
		reap(rotation);
		if (!rotation->options->has_target(rotation->options->context))
			stop(rotation);
		if (!time_to_launch_ns(rotation))
			launch(rotation);
		if (!time_to_early_start_ns(rotation))
			start_early(find_process(rotation, rotation->preparing));
	}
}

static void rotation_deinit(struct rotation *rotation)
{
	fd_release(&rotation->status_pipe[0]);
	fd_release(&rotation->status_pipe[1]);
	fd_release(&rotation->signals.fd);
}

struct error *rotation_run(const struct rotation_options *options)
{
	SCOPED(rotation_deinit)
	struct rotation rotation = {
		.options = options,
		.signals.fd = -1,
		.status_pipe = { -1, -1 },
		.left_ns = options->duration_ns ? options->duration_ns : UINT64_MAX,
	};

	TRY(signals_catch(&rotation.signals));
	if (pipe2(rotation.status_pipe, O_CLOEXEC | O_NONBLOCK))
		return error_from_errno(errno, "cannot start a period");
	run_periods(&rotation);
	TRY(rotation.failure);
	return rotation.failed ? error_new("%" PRIu64 " period%s not written", rotation.failed,
					   rotation.failed == 1 ? " was" : "s were")
			       : NULL;
}
