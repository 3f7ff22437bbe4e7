#include "host/record/recorder.h"

#include "host/arch/arch.h"
#include "host/base/io.h"
#include "host/record/recorder_state.h"
#include "host/record/synthesis/host_features.h"
#include "host/record/tracepoint_formats.h"

#include <poll.h>

#define TICK_NS (SECOND_NS / 10)
#define GUEST_PATIENCE_NS (10 * SECOND_NS)
#define SYNTHESIZER_PATIENCE_NS (30 * SECOND_NS)

enum {
	SPARE_FDS = 32,
	SPARE_FDS_FOR_A_VM = 8,
};

size_t recorder_fewest_fds(void)
{
	return SPARE_FDS + 2 * (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}

static bool poll_for(struct pollfd *fds, size_t count, uint64_t timeout_ns)
{
	struct timespec timeout = timespec_from_ns(timeout_ns);

	return ppoll(fds, count, &timeout, NULL) > 0;
}

/* Becomes readable when the recording is to stop, and may for other reasons. */
static struct pollfd stop_watch(const struct recorder *recorder)
{
	const struct period *period = recorder->options->period;

	return (struct pollfd){ period ? period->stop_fd : recorder->signals.fd, POLLIN, 0 };
}

static struct error *open_counters(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	struct resolved_target *target = &recorder->target;

	if (options->target.command)
		TRY(child_init(&recorder->child, options->target.command, &recorder->signals.old_mask,
			       g_str_equal(options->path, "-")));
	if (target->is_command) {
		g_array_append_val(target->tids, recorder->child.pid);
		g_array_append_val(target->pids, recorder->child.pid);
	}
	struct counter_scope scope = {
		.tids = target->tids,
		.cpus = options->target.cpus,
		.follow_children = target->is_command || options->target.pids->len,
		.start_at_exec = target->is_command,
		.ring_pages = options->ring_pages,
		.guests = options->sources.guests,
		.spare_fds = SPARE_FDS + SPARE_FDS_FOR_A_VM * target->vms->len,
	};
	TRY(counters_create(&recorder->events, &scope, &recorder->counters));
	if (options->sampling.counted_ns) {
		SCOPED(traces_deinit) struct traces traces;
		tracepoint_formats_init_traces(&recorder->events, &traces);
		scope.guests->methods->plan_counting(scope.guests, &recorder->events, &traces);
	}
	recorder->cpus =
		cpu_watch_create(options->target.cpus, !target->tids->len || options->sampling.exits);
	return NULL;
}

/* Stacks can be followed, and a live view named, only once a guest's kernel is known. The host's is read
 * meanwhile, so that this takes nothing from the guests while they are sampled. */
static bool needs_kernels_first(const struct recorder_options *options)
{
	return options->sources.guests->gives_stacks || options->live_fd || options->sampling.off_cpu;
}

/* It waits, and leaves the request to be read. The end of a worker or a helper is a signal too, but no
 * request. */
static bool is_asked_to_stop(const struct recorder *recorder, int wait_ms)
{
	const struct period *period = recorder->options->period;

	return poll(&(struct pollfd){ period ? period->stop_fd : -1, POLLIN, 0 }, 1, wait_ms) ||
	       (!period && signals_stop_is_pending());
}

static void add_running_vms(struct recorder *recorder)
{
	uint64_t since_ns = recorder->start_ns ? recorder->start_ns : now_ns();

	for (size_t i = 0; i < recorder->target.vms->len; i++) {
		int32_t pid = g_array_index(recorder->target.vms, int32_t, i);
		vm_watch_add(recorder->filter.watch, pid, since_ns);
		if (vm_watch_has(recorder->filter.watch, pid))
			quota_watch_add(recorder->filter.quotas, pid, pid, since_ns);
	}
	while (needs_kernels_first(recorder->options) && !recorder_is_described(recorder) &&
	       now_ns() < since_ns + GUEST_PATIENCE_NS && !is_asked_to_stop(recorder, 5))
		recorder_collect_from_guests(recorder);
}

/* Guests may reboot meanwhile. Returns when the period starts, or 0 if the run ends first. */
static uint64_t await_period(struct recorder *recorder, const struct period *period)
{
	struct pollfd fds[] = { stop_watch(recorder), { period->start_fd, POLLIN, 0 } };
	uint64_t start_ns = now_or_later_ns(period->start_ns);

	for (uint64_t left_ns = UINT64_MAX; left_ns > SECOND_NS;) {
		recorder_collect_from_guests(recorder);
		left_ns = time_until_ns(start_ns);
		if (poll_for(fds, G_N_ELEMENTS(fds), MIN(left_ns, SECOND_NS)))
			return fds[0].revents ? 0 : now_ns();
	}
	return start_ns;
}

static void add_empty_note(struct writer *writer, enum note_kind kind)
{
	SCOPED(note_release) struct note *note = note_create(kind, HOST_PID, now_ns());

	writer_add_note(writer, note);
}

static struct error *prepare(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	struct record_filter *filter = &recorder->filter;
	struct sampling sampling = options->sampling;
	SCOPED(error_release)
	struct error *no_target = resolved_target_init(&recorder->target, &options->target);

	sampling.vcpus = resolved_target_count_vcpus(&recorder->target);
	TRY(event_plan(&sampling, options->sources.warnings, &recorder->events));
	TRY(TAKE(no_target));
	TRY(signals_catch(&recorder->signals));
	TRY(open_counters(recorder));
	if (options->live_fd)
		output_init_live(&recorder->output, options->live_fd);
	else if (options->draft_fd)
		TRY(output_init_draft(&recorder->output, options->draft_fd, options->path));
	else
		TRY(output_init(&recorder->output, options->path));
	filter->writer = writer_create(recorder->output.fd, recorder->output.pipe, &recorder->events);
	host_features_write(filter->writer, &recorder->events, options->command_line,
			    options->sources.host_root);
	if (filter->guests->marks_nested)
		add_empty_note(filter->writer, NOTE_MARKS_NESTED);
	if (options->compression)
		writer_compress(filter->writer, options->compression);
	recorder->trailer_size = writer_size(filter->writer) + LAST_WORDS_SIZE;
	TRY(recorder_flush(recorder));

	recorder->synthesizer = synthesizer_create(event_list_at(&recorder->events, 0), &options->sources);
	filter->tells_of_maps = recorder->target.is_command;
	filter->quotas = options->sampling.exits ? quota_watch_create() : NULL;
	filter->test_programs = test_programs_create(&recorder->events);
	filter->watch = vm_watch_create(recorder->synthesizer, &recorder->target);
	filter->targets = target_filter_create(&(struct target_filter_parts){
		&recorder->events, &recorder->target, filter->watch, filter->test_programs,
		recorder->synthesizer, options->sampling.io_values });
	filter->guest_mode_is_stale = guest_mode_is_stale_here();
	if (needs_kernels_first(options)) {
		synthesizer_read_kernels(recorder->synthesizer, now_ns());
		add_running_vms(recorder);
	}
	return NULL;
}

static struct error *start(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;

	TRY(prepare(recorder));
	recorder->start_ns = options->period ? await_period(recorder, options->period) : now_ns();
	if (!recorder->start_ns)
		return NULL;
	recorder->next_refresh_ns = recorder->start_ns + SECOND_NS;
	counters_enable(recorder->counters);
	recorder->filter.guests->methods->set_running(recorder->filter.guests, true);
	if (options->period)
		period_announce(options->period, recorder->start_ns);
	if (options->target.command)
		TRY(child_release(&recorder->child, options->target.command[0]));
	TRY(output_commit(&recorder->output));

	if (!needs_kernels_first(options)) {
		synthesizer_read_kernels(recorder->synthesizer, recorder->start_ns);
		add_running_vms(recorder);
	}
	target_filter_start(recorder->filter.targets);
	if (!options->target.command && !options->duration_ns)
		warnings_add(options->progress, "recording; Ctrl-C stops");
	return NULL;
}

static enum ending wait_for_work(struct recorder *recorder)
{
	struct pollfd fds[] = { stop_watch(recorder),
				{ counters_fd(recorder->counters), POLLIN, 0 },
				{ recorder->filter.guests->fd, POLLIN, 0 } };
	uint64_t duration_ns = recorder->options->duration_ns;
	uint64_t end_ns = duration_ns ? recorder->start_ns + duration_ns : UINT64_MAX;
	uint64_t due_ns = recorder->filter.guests->due_ns;
	uint64_t left_ns = time_until_ns(due_ns ? MIN(due_ns, end_ns) : end_ns);

	if (recorder->filter.full)
		return FILE_IS_FULL;
	poll_for(fds, G_N_ELEMENTS(fds), MIN(left_ns, TICK_NS));
	if (recorder_read_signals(recorder) || (recorder->options->period && fds[0].revents))
		return SIGNALLED;
	if (now_ns() >= end_ns)
		return TIME_IS_UP;
	bool threads_ended = counters_finished(recorder->counters);
	if (recorder->options->target.command)
		return child_reap(&recorder->child, false) ? TARGET_ENDED : NOT_ENDED;
	if (recorder->target.uuids->len && !duration_ns)
		return vm_watch_all_ended(recorder->filter.watch) ? TARGET_ENDED : NOT_ENDED;
	return threads_ended ? TARGET_ENDED : NOT_ENDED;
}

static void follow_new_cpus(struct recorder *recorder)
{
	g_autoptr(GArray) cpus = cpu_watch_take_unsampled(recorder->cpus);
	uint64_t since_ns = MAX(recorder->cpus_seen_ns, recorder->start_ns) - recorder->start_ns;

	recorder->cpus_seen_ns = now_ns();
	for (size_t i = 0; i < cpus->len; i++) {
		int32_t cpu = g_array_index(cpus, int32_t, i);
		SCOPED(error_release) struct error *err = counters_reopen(recorder->counters, cpu);
		g_autofree char *text = g_strdup_printf(
			"CPU %d came online between %.1f and %.1f s into the recording, and its samples %s%s",
			cpu, (double)since_ns / SECOND_NS,
			(double)(recorder->cpus_seen_ns - recorder->start_ns) / SECOND_NS,
			err ? "from then on are missing: " : "of that time are missing",
			err ? error_message(err) : "");
		recorder_warn(recorder, text);
	}
}

static struct error *record_until_end(struct recorder *recorder, enum ending *ret)
{
	while ((*ret = wait_for_work(recorder)) == NOT_ENDED) {
		TRY(recorder_collect(recorder));
		if (recorder->options->period)
			period_report_size(recorder->options->period, writer_size(recorder->filter.writer),
					   recorder->filter.full);
		if (now_ns() >= recorder->next_refresh_ns) {
			synthesizer_refresh(recorder->synthesizer, now_ns());
			follow_new_cpus(recorder);
			recorder_check_load(recorder);
			recorder_write_drops(recorder, false);
			recorder->next_refresh_ns = now_ns() + SECOND_NS;
		}
	}
	return NULL;
}

/* Guests' workers have time limits of their own. A signal closes guests' disks, and another ends the wait. */
static struct error *await_descriptions(struct recorder *recorder)
{
	struct guest_source *guests = recorder->filter.guests;
	uint64_t since_ns = now_ns();

	for (bool told = false, is_patient = true; !recorder_is_described(recorder);) {
		if (recorder_read_signals(recorder)) {
			guests->methods->give_up(guests);
			is_patient = false;
		}
		if ((!is_patient || now_ns() > since_ns + SYNTHESIZER_PATIENCE_NS) &&
		    guests->methods->is_ready(guests)) {
			recorder_warn(recorder, "the recorder gave up waiting for the host's symbols");
			break;
		}
		if (!told && now_ns() > since_ns + SECOND_NS) {
			warnings_add(recorder->options->progress, "waiting for symbols; Ctrl-C skips them");
			told = true;
		}
		poll(&(struct pollfd){ recorder->signals.fd, POLLIN, 0 }, 1, 2);
		TRY(recorder_collect(recorder));
	}
	recorder->rounds_started = true;
	return recorder_collect(recorder);
}

/* It can take long and start other programs, so signals act as usual. The file is whole without it. */
static struct error *run_post_processing(struct recorder *recorder)
{
	const struct post_processing *post_processing = &recorder->options->post_processing;
	g_autoptr(GPtrArray) notes = note_list_create();
	g_autofree char *path = io_fd_path(recorder->output.fd, NULL);
	sigset_t blocked;

	if (!post_processing->run || recorder->output.pipe)
		return NULL;
	TRY(recorder_flush(recorder));
	recorder_read_signals(recorder);
	pthread_sigmask(SIG_SETMASK, &recorder->signals.old_mask, &blocked);
	struct table_numbers *tables = batches_later_tables(synthesizer_batches(recorder->synthesizer));
	post_processing->run(post_processing->context, path, tables, notes);
	table_numbers_destroy(tables);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	g_autoptr(GByteArray) records = note_list_encode(notes);
	recorder_add_names(recorder, records);
	return NULL;
}

static struct error *finish(struct recorder *recorder, enum ending *ending)
{
	const struct recorder_options *options = recorder->options;
	struct record_filter *filter = &recorder->filter;
	struct record total = { .type = PERF_RECORD_LOST_SAMPLES,
				.event = event_list_at(&recorder->events, 0) };

	counters_disable(recorder->counters);
	recorder->end_ns = now_ns();
	filter->guests->methods->set_running(filter->guests, false);
	follow_new_cpus(recorder);
	struct error *err = recorder_collect(recorder);
	recorder_signal_command(recorder, ending);
	TRY(err);
	recorder_note_command_end(recorder, *ending);
	quota_watch_finish(filter->quotas);
	TRY(await_descriptions(recorder));
	/* The kernel tells of a loss only with the next record that fits, so the last one can go untold. */
	total.lost = counters_lost(recorder->counters);
	if (total.lost > filter->lost && !filter->full) {
		filter->lost = total.lost;
		writer_add_record(filter->writer, &total);
	}
	if (filter->has_unsure_samples)
		recorder_warn(
			recorder,
			"guests' samples have no addresses or names: on this host only BPF can tell "
			"them from KVM's own work, and it could not be loaded. kvmprof doctor says why");
	recorder_write_drops(recorder, true);
	g_clear_pointer(&recorder->counters, counters_destroy);
	TRY(run_post_processing(recorder));
	synthesizer_write_build_ids(recorder->synthesizer, filter->writer);
	return error_wrap(writer_finish(filter->writer), "%s", options->path);
}

static int compare_guests(const void *left, const void *right)
{
	const struct machine_samples *a = left, *b = right;
	return a->samples != b->samples ? (a->samples > b->samples ? -1 : 1) : a->pid - b->pid;
}

static void summarise(const struct recorder *recorder, struct recorder_result *result)
{
	GHashTableIter iter;
	void *pid, *samples;

	result->start_ns = recorder->start_ns;
	result->end_ns = recorder->end_ns;
	result->host_samples = recorder->filter.host_samples;
	result->waits = recorder->filter.waits;
	result->exits = recorder->filter.exits;
	result->drops = recorder_read_drops(recorder, true);
	result->lost = recorder->filter.lost;
	result->size = writer_size(recorder->filter.writer);
	g_hash_table_iter_init(&iter, recorder->filter.guest_samples);
	while (g_hash_table_iter_next(&iter, &pid, &samples)) {
		struct machine_samples guest = {
			GPOINTER_TO_INT(pid),
			synthesizer_vm_name(recorder->synthesizer, GPOINTER_TO_INT(pid)),
			GPOINTER_TO_SIZE(samples),
		};
		g_array_append_val(result->guests, guest);
	}
	g_array_sort(result->guests, compare_guests);
}

/* Periods and live views go on while their domain is shut off. */
static struct error *check_domains(const struct recorder *recorder)
{
	const struct target *target = &recorder->options->target;

	if (!target->uuids->len || target->waits_for_vms || vm_watch_has_had_vm(recorder->filter.watch))
		return NULL;
	return error_new("nothing was recorded: no KVM process on this host ran %s",
			 target->uuids->len > 1 ? "any of those domains" : "that domain");
}

/* Returns false if a stuck thread still needs the events. */
static bool recorder_deinit(struct recorder *recorder)
{
	bool idle = !recorder->synthesizer || synthesizer_destroy(recorder->synthesizer);

	counters_release(&recorder->counters);
	cpu_watch_release(&recorder->cpus);
	child_deinit(&recorder->child);
	target_filter_release(&recorder->filter.targets);
	vm_watch_release(&recorder->filter.watch);
	quota_watch_destroy(recorder->filter.quotas);
	test_programs_release(&recorder->filter.test_programs);
	writer_release(&recorder->filter.writer);
	g_hash_table_unref(recorder->filter.guest_samples);
	g_array_unref(recorder->filter.changes);
	thinning_deinit(&recorder->filter.thinning);
	g_byte_array_unref(recorder->drained);
	output_deinit(&recorder->output);
	resolved_target_deinit(&recorder->target);
	fd_release(&recorder->signals.fd);
	if (idle)
		event_list_deinit(&recorder->events);
	return idle;
}

struct error *recorder_run(const struct recorder_options *options, struct recorder_result *result)
{
	struct recorder recorder = {
		.options = options,
		.signals.fd = -1,
		.output.fd = -1,
		.filter = { .events = &recorder.events,
			    .drops = options->drops,
			    .guests = options->sources.guests,
			    .why_no_stacks = options->why_no_stacks,
			    .changes = g_array_new(FALSE, FALSE, sizeof(struct record)),
			    .guest_samples = g_hash_table_new(NULL, NULL) },
		.drained = g_byte_array_new(),
	};
	enum ending ending = NOT_ENDED;

	*result = (struct recorder_result){ .guests = g_array_new(FALSE, FALSE,
								  sizeof(struct machine_samples)) };
	event_list_init(&recorder.events);
	thinning_init(&recorder.filter.thinning);
	struct error *err = start(&recorder);
	result->status = recorder.child.status;
	if (!err && recorder.start_ns) {
		err = record_until_end(&recorder, &ending);
		err = err ? err : finish(&recorder, &ending);
		g_clear_pointer(&recorder.counters, counters_destroy);
		summarise(&recorder, result);
		output_finish(&recorder.output);
		recorder.filter.guests->methods->close(recorder.filter.guests);
		result->status = recorder_await_command(&recorder, ending);
		err = err ? err : check_domains(&recorder);
	}
	result->abandoned_thread = !recorder_deinit(&recorder);
	return err;
}

void recorder_result_deinit(struct recorder_result *result)
{
	for (size_t i = 0; i < result->guests->len; i++)
		g_free(g_array_index(result->guests, struct machine_samples, i).name);
	g_array_unref(result->guests);
	g_clear_pointer(&result->drops, g_array_unref);
	g_free(result->verdict);
}
