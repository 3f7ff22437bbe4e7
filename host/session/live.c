#include "host/session/live.h"

#include "host/base/clock.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#define LAG_NS (SECOND_NS / 2) /* Every CPU has written its records within this time. */

/* Of threads, guests' tasks and addresses. */
enum {
	MOST_REMEMBERED = 200000,
	MORE_FOR_A_VM = 10000,
	STACKS_FOR_AN_ADDRESS = 8,
};

struct live {
	struct live_options options;
	struct opened_sources symbols;
	struct live_interval interval; /* The latest. Its pipeline lives as long as the recorder. */
	char *warning; /* The recorder's latest, or NULL. */
	struct warnings warnings;
	bool is_muted, has_ended;

	int signal_fd;
	struct live_recorder *recorder, *successor; /* The second may be NULL. */
	uint64_t read_ns, due_ns;
};

static void init_profiles(struct live *live)
{
	live->interval.exits = (struct exit_profile){ .slow_ns = live->options.slow_ns };
	exit_profile_init(&live->interval.exits);
	profile_init(&live->interval.profile, false, false);
	live->interval.drops = drop_list_create();
}

static void deinit_profiles(struct live *live)
{
	exit_profile_deinit(&live->interval.exits);
	profile_deinit(&live->interval.profile);
	g_array_unref(live->interval.drops);
}

void live_destroy(struct live *live)
{
	live_recorder_release(&live->recorder);
	live_recorder_release(&live->successor);
	deinit_profiles(live);
	opened_sources_deinit(&live->symbols);
	fd_release(&live->signal_fd);
	g_free(live->warning);
	g_free(live->interval.title);
	g_free(live);
}

static void relay_warning(void *context, const char *message)
{
	const struct live *live = context;

	if (!live->is_muted)
		warnings_add(live->options.recording->sinks.warnings, "%s", message);
}

static void keep_warning(void *context, const char *message)
{
	struct live *live = context;

	g_free(live->warning);
	live->warning = g_strconcat("warning: ", message, NULL);
	relay_warning(live, message);
}

static struct error *start_recorder(struct live *live, struct live_recorder **ret)
{
	return live_recorder_create(live->options.recording, &live->symbols, live->options.keeps_messages,
				    ret);
}

struct error *live_create(const struct live_options *options, struct live **ret)
{
	SCOPED(live_release) struct live *live = g_new(struct live, 1);
	struct message_sinks sinks = options->recording->sinks;
	sigset_t endings;

	*live = (struct live){ *options, .signal_fd = -1, .due_ns = now_ns() + LAG_NS };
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
	TRY(start_recorder(live, &live->recorder));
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

/* A recorder whose target is every VM ends by itself only when the reader has fallen far behind. */
static struct error *reap_recorder(struct live *live)
{
	const struct recording_options *recording = live->options.recording;

	TRY(live_recorder_reap(live->recorder));
	live->has_ended = recording->recorder.target.pids->len || recording->guests.domains->len;
	live_recorder_destroy(live->recorder);
	live->recorder = TAKE(live->successor);
	live->read_ns = 0;
	return live->has_ended || live->recorder ? NULL : start_recorder(live, &live->recorder);
}

/* A count can fall, where its samples prove to have had another cause. */
static void count_gaps(struct live_recorder *recorder, struct live_interval *interval)
{
	const struct recording *recording = recorder->pipeline->recording;

	interval->lost = recording->lost - recorder->lost_before;
	recorder->lost_before = recording->lost;
	for (size_t i = 0; i < recording->drops->len; i++) {
		const struct drop *drop = &g_array_index(recording->drops, struct drop, i);
		struct drop *before = drop_list_get(recorder->drops_before, drop->pid, drop->cause);
		if (drop->count > before->count)
			drop_list_get(interval->drops, drop->pid, drop->cause)->count =
				drop->count - before->count;
		before->count = drop->count;
	}
}

static struct error *read_interval(struct live *live, uint64_t start_ns, uint64_t end_ns)
{
	const struct opened_sources *symbols = &live->symbols;
	struct live_recorder *recorder = live->recorder;
	struct pipeline_options options = {
		.samples = PROFILE_SAMPLES,
		.exits = { exit_profile_add, &live->interval.exits, live->options.device },
		.goes_on = true,
		.stacks = live->options.stacks,
		.merge_unmapped = true,
		.guest_code = symbols->options.guest_code,
		.machines.strings = recorder->pool->strings,
		.start_ns = start_ns,
		.end_ns = end_ns,
	};

	deinit_profiles(live);
	init_profiles(live);
	if (!recorder->pipeline)
		recorder->pipeline = pipeline_create(recorder->reader, &symbols->sources, &options);
	if (!recorder->pipeline->exits)
		return error_new("the format of this kernel's kvm:kvm_exit cannot be read");
	exits_forget_times(recorder->pipeline->exits);
	TRY(pipeline_analyse(recorder->pipeline, &options, symbols->sources.warnings, profile_add,
			     &live->interval.profile));
	count_gaps(recorder, &live->interval);
	live->interval.pipeline = recorder->pipeline;
	live->interval.pool = recorder->pool;
	live->interval.start_ns = start_ns;
	live->interval.elapsed_ns = end_ns - start_ns;
	return NULL;
}

static bool needs_renewal(const struct live *live)
{
	const struct pipeline *pipeline = live->recorder->pipeline;

	return pipeline && (now_ns() - live->recorder->ready_ns > live->options.renew_ns ||
			    pipeline->machines->host->threads.all->len +
					    g_hash_table_size(pipeline->machines->guest_tasks.tasks) +
					    pipeline->locations.table.count +
					    pipeline->stacks.nodes.count / STACKS_FOR_AN_ADDRESS >
				    MOST_REMEMBERED + MORE_FOR_A_VM * pipeline->machines->all->len);
}

/* It can be read once the processes in it are described, which its first round shows. */
static struct error *check_readiness(struct live_recorder *recorder, uint64_t until_ns)
{
	const struct recording *recording = reader_recording(recorder->reader);

	TRY(reader_catch_up(recorder->reader, until_ns));
	if (!recorder->ready_ns && recording->has_rounds && recording->first_sample_ns != UINT64_MAX)
		recorder->ready_ns = now_ns();
	return NULL;
}

/* The successor takes over where the last interval ended. What it has from before then is read, and not
 * counted. */
static struct error *try_handing_over(struct live *live)
{
	TRY(check_readiness(live->successor, live->read_ns));
	uint64_t first_ns = reader_recording(live->successor->reader)->first_sample_ns;
	if (!live->successor->ready_ns || first_ns > live->read_ns)
		return NULL;
	live_recorder_destroy(live->recorder);
	live->recorder = TAKE(live->successor);
	return read_interval(live, first_ns, live->read_ns);
}

/* The first interval starts with the first sample. */
static struct error *catch_up(struct live *live, struct live_interval **ret)
{
	g_autoptr(GDateTime) time = g_date_time_new_now_local();
	uint64_t now = now_ns();

	if (live->successor && live->read_ns)
		TRY(try_handing_over(live));
	TRY(check_readiness(live->recorder, now - LAG_NS));
	if (!live->read_ns) {
		live->read_ns = live->recorder->ready_ns
					? reader_recording(live->recorder->reader)->first_sample_ns
					: 0;
		live->due_ns =
			live->read_ns ? live->read_ns + live->options.interval_ns + LAG_NS : now + LAG_NS / 2;
		return NULL;
	}
	live->due_ns = (now - live->due_ns < live->options.interval_ns / 2 ? live->due_ns : now) +
		       live->options.interval_ns;
	TRY(read_interval(live, live->read_ns, now - LAG_NS));
	live->read_ns = now - LAG_NS;
	g_free(live->interval.title);
	live->interval.title = g_date_time_format(time, "%T");
	live->has_ended = ++live->interval.number == live->options.updates;
	*ret = &live->interval;
	return NULL;
}

struct error *live_wait(struct live *live, int input_fd, struct live_interval **ret)
{
	const struct warnings *warnings = &(struct warnings){ keep_warning, live };

	*ret = NULL;
	if (!live->successor && needs_renewal(live))
		TRY(start_recorder(live, &live->successor));
	struct pollfd fds[] = { { live->signal_fd, POLLIN, 0 },
				{ input_fd, POLLIN, 0 },
				{ live->recorder->message_fd, POLLIN, 0 },
				{ live->successor ? live->successor->message_fd : -1, POLLIN, 0 } };
	uint64_t wait_ms = time_until_ns(live->due_ns) / 1000000 + 1;
	poll(fds, G_N_ELEMENTS(fds), (int)MIN(wait_ms, INT32_MAX));
	live->has_ended = fds[0].revents || fds[1].revents & (POLLHUP | POLLERR);
	if (live->has_ended)
		return NULL;
	if (fds[2].revents && !live_recorder_read_messages(live->recorder, warnings))
		return reap_recorder(live);
	if (live->successor && fds[3].revents && !live_recorder_read_messages(live->successor, warnings)) {
		SCOPED(live_recorder_release) struct live_recorder *ended = TAKE(live->successor);
		return live_recorder_reap(ended);
	}
	return now_ns() >= live->due_ns ? catch_up(live, ret) : NULL;
}
