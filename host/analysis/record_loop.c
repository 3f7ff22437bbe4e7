#include "host/analysis/record_loop.h"

#include "host/machine/apply.h"
#include "host/names/symbol_prefetcher.h"
#include "host/perfdata/guest_waits.h"
#include "host/perfdata/reading/sampled_group.h"

enum {
	PROGRESS_RECORDS = 1 << 12,
	LEAST_BACKGROUND_SAMPLES = 1 << 14,
	MAX_GUESTS = 100000,
	MAX_EVENTS = 10000,
};

/* Without merging, a build with thousands of compilers at the same addresses has buckets for each. */
static const struct thread *find_merged_thread(const struct pipeline *pipeline, struct thread *thread)
{
	if (!thread->named || thread->tid <= 0 || thread->process->pid <= 0 || thread->served ||
	    thread->process->guest ||
	    g_hash_table_contains(pipeline->recording->possible_vms, GINT_TO_POINTER(thread->process->pid)))
		return thread;
	if (!g_hash_table_contains(pipeline->merged_threads, thread->comm))
		g_hash_table_insert(pipeline->merged_threads, (void *)thread->comm, thread);
	return g_hash_table_lookup(pipeline->merged_threads, thread->comm);
}

struct run {
	struct pipeline *pipeline;
	const struct pipeline_options *options;
	void *context;
	struct sampled_groups *groups;
	struct symbol_prefetcher *prefetcher; /* Or NULL. */
	struct known_chains *known; /* NULL unless the queue adds the callers. */
	struct sample_queue *queue;
	struct keyed_batch *open; /* The queue's. */
	/* The open batch's, known or not, so that batches end and ids are given alike in each run. */
	size_t frames;
	struct chain_digest digests[MOST_RECORDS_AT_ONCE];
	const struct chain_digest *digest; /* The present record's. */
};

static struct error *deliver(struct run *run)
{
	if (run->prefetcher)
		symbol_prefetcher_see(run->prefetcher, run->open->keys, run->open->batch.count);
	run->frames = 0;
	return sample_queue_pass(run->queue);
}

/*
 * Puts a sample that was taken while an exit was handled under the guest's code that caused the exit. Some
 * architectures mark such a sample as the guest's, with the guest's address. It is then located at the exit
 * itself.
 */
static uint32_t place_under_exit(struct run *run, const struct record *record, struct thread *thread,
				 struct attributed *sample)
{
	struct exits *exits = run->pipeline->exits;
	bool in_guest = cpumode_is_guest(record_cpumode(record));
	struct pairing *open = record->event->attr.type == PERF_TYPE_TRACEPOINT || record->event->is_auxiliary
				       ? NULL
				       : exits_open_on(exits, record->tid);

	if (!open || (in_guest && !exits->guest_flag_is_loose))
		return NO_STACK;
	uint32_t root = run->options->stacks ? pairing_stack(open, &exits->context) : NO_STACK;
	sample->cause = SOME_CAUSE;
	sample->task = open->exit.at.task;
	if (!in_guest)
		return root;
	locations_find(&run->pipeline->locations, thread, SPACE_EXIT, (uintptr_t)open->cause.reason->mark,
		       LOCATION_EXACT, &run->open->keys[run->open->batch.count]);
	return root == NO_STACK ? root : stacks_caller(&run->pipeline->stacks, root);
}

/* Delivers the branches in place of the sample, whose own address still shows what its machine runs. */
static struct error *push_branches(struct run *run, const struct record *record, struct thread *thread,
				   struct attributed sample)
{
	struct pipeline *pipeline = run->pipeline;
	struct sample_batch *batch = &run->open->batch;

	locations_add_sample(&pipeline->locations, &run->open->keys[batch->count]);
	for (struct cursor branches = record_extras(record)->branches; branches_count(&branches);) {
		struct branch branch = branch_parse(&branches);
		if (!branch.from && !branch.to) /* The CPU had not yet filled this one. */
			continue;
		locations_find_modeless(&pipeline->locations, thread, sample_space(record), branch.from,
					LOCATION_EXACT, &run->open->keys[batch->count]);
		sample.details = details_add(&pipeline->details, record, thread, &branch);
		batch->samples[batch->count] = sample;
		batch->times_ns[batch->count] = record->time_ns;
		batch->periods[batch->count] = 1;
		if (++batch->count == BATCH_SAMPLES)
			TRY(deliver(run));
	}
	return NULL;
}

static inline __attribute__((always_inline)) struct error *
push_sample(struct run *run, const struct record *record, uint32_t event)
{
	struct pipeline *pipeline = run->pipeline;
	const struct pipeline_options *options = run->options;
	struct keyed_batch *open = run->open;
	struct sample_batch *batch = &open->batch;
	struct thread *thread =
		locations_find_sample(&pipeline->locations, record, &open->keys[batch->count]);

	if (record->time_ns < options->start_ns || record->time_ns > options->end_ns) {
		locations_add_sample(&pipeline->locations, &open->keys[batch->count]);
		return NULL;
	}
	if (!thread->merged_thread)
		thread->merged_thread =
			1 + (options->merge_threads ? find_merged_thread(pipeline, thread) : thread)->id;
	batch->samples[batch->count] = (struct attributed){
		.thread = thread->merged_thread - 1,
		.callers = NO_STACK,
		.event = event,
		.cpu = record->cpu,
		.task = thread->guest_task ? thread->guest_task->number : 0,
	};
	struct attributed *sample = &batch->samples[batch->count];
	uint32_t root = pipeline->exits ? place_under_exit(run, record, thread, sample) : NO_STACK;
	if (options->branches)
		return push_branches(run, record, thread, *sample);
	if (run->known) {
		sample->callers = root;
		run->frames += known_chains_find_callers(
			run->known, &pipeline->stacks,
			&(struct chain_query){ record, *run->digest, thread, root },
			open->frames + open->frame_count, &open->callers[batch->count]);
		open->frame_count += open->callers[batch->count].keys;
	} else if (options->stacks) {
		sample->callers = stacks_add_callers(&pipeline->stacks, record, thread, root);
	}
	if (pipeline->details.wanted && (options->details || event_has_waits(record->event)))
		sample->details = details_add(&pipeline->details, record, thread, NULL);
	batch->times_ns[batch->count] = record->time_ns;
	batch->periods[batch->count] = record->sample.period;
	if ((record->sample.raw.size && !options->sink_is_detached) || options->whole_samples) {
		batch->last = record;
		batch->last_thread = thread;
	}
	return ++batch->count == BATCH_SAMPLES || run->frames >= BATCH_FRAMES || batch->last ? deliver(run)
											     : NULL;
}

/* The group's members share all of the sample's fields, except a tracepoint's raw data. */
G_GNUC_NO_INLINE static struct error *push_members(struct run *run, const struct record *record)
{
	const GArray *members =
		sampled_groups_split(run->groups, &run->pipeline->recording->metadata.events, record);
	struct record sample = *record;

	for (size_t i = 0; i < members->len; i++) {
		const struct group_member *member = &g_array_index(members, struct group_member, i);
		sample.sample.period = member->period;
		sample.sample.raw.size = member->event == record->event ? record->sample.raw.size : 0;
		TRY(push_sample(run, &sample, member->event->index));
	}
	return NULL;
}

/*
 * A wait becomes a sample for each slot that it has lasted, so that samples count time as they do
 * elsewhere.
 */
G_GNUC_NO_INLINE static struct error *push_wait(struct run *run, const struct record *record)
{
	struct pipeline *pipeline = run->pipeline;
	uint64_t count = CLAMP(record->sample.period / WAIT_SLOT_NS, 1, MOST_WAIT_SLOTS);
	uint64_t span_ns = record->time_ns - pipeline->recording->first_sample_ns;
	struct record sample = *record;

	if (record->pid > 0)
		machines_get(pipeline->machines, record->pid)->has_waits = true;
	if (!run->options->idle_waits &&
	    wait_kind_is_idle(wait_details_unpack(record->sample.address).kind)) {
		pipeline->idle_waits_ns += record->sample.period;
		return NULL;
	}
	pipeline->waits += count;
	sample.sample.period /= count;
	while (count--) {
		sample.time_ns = record->time_ns - MIN(count * WAIT_SLOT_NS, span_ns);
		TRY(push_sample(run, &sample, record->event->index));
	}
	return NULL;
}

static inline bool takes_event(const struct pipeline_options *options, const struct event *event)
{
	return options->samples == PROFILE_SAMPLES ? !event->is_auxiliary
	       : options->samples == WAIT_SAMPLES  ? event->off_cpu_end_ns
						   : options->samples == ALL_SAMPLES;
}

static struct error *push_other(struct run *run, const struct record *record, const struct warnings *warnings)
{
	const struct pipeline_options *options = run->options;

	warnings_take(warnings, machines_apply(run->pipeline->machines, record));
	if (options->guest_events && record->type == RECORD_NOTE)
		guest_events_add(&run->pipeline->guest_events, record->note);
	if (!options->other_records || record->type == RECORD_NOTE || record->time_ns < options->start_ns ||
	    record->time_ns > options->end_ns)
		return NULL;
	TRY(deliver(run));
	return options->other_records(run->context, run->pipeline, record);
}

static void begin_exits(struct pipeline *pipeline, const struct pipeline_options *options)
{
	const struct recording *recording = pipeline->recording;
	struct exit_sink sink = options->exits;

	sink.stacks = options->stacks;
	sink.start_ns = options->goes_on ? 0 : options->start_ns;
	sink.end_ns = options->goes_on ? UINT64_MAX : options->end_ns;
	if (options->goes_on)
		exits_begin(pipeline->exits, &sink, options->start_ns, options->end_ns);
	else
		exits_begin(pipeline->exits, &sink, MAX(options->start_ns, recording->first_sample_ns),
			    MIN(options->end_ns, recording->last_sample_ns));
}

static uint64_t count_records(const struct recording *recording)
{
	uint64_t count = 0;

	for (size_t type = 0; type < G_N_ELEMENTS(recording->record_counts); type++)
		count += recording->record_counts[type];
	return count;
}

static inline struct error *check_limits(const struct machines *machines)
{
	if (machines->all->len > MAX_GUESTS + 2) /* The host and the default guest. */
		return error_new("the recording has more than the limit of %d guests", MAX_GUESTS);
	if (machines->kernels->len > MAX_KERNELS)
		return error_new("the recording has more than the limit of %d kernels, counting each reboot "
				 "and change of modules",
				 MAX_KERNELS);
	return NULL;
}

G_GNUC_NO_INLINE static struct error *push_records(struct run *run, const struct record *records,
						   size_t count, const struct warnings *warnings)
{
	struct pipeline *pipeline = run->pipeline;
	const struct pipeline_options *options = run->options;
	bool takes_waits = options->adds_waits || options->samples == WAIT_SAMPLES;

	if (run->known)
		known_chains_digest(run->known, records, count, run->digests);
	run->digest = run->digests;
	for (const struct record *record = records; record < records + count; record++, run->digest++) {
		if (pipeline->exits && !record->origin.machine_pid)
			exits_observe(pipeline->exits, record);
		if (G_UNLIKELY(record->type != PERF_RECORD_SAMPLE))
			TRY(push_other(run, record, warnings));
		else if (G_UNLIKELY(takes_waits) && event_has_waits(record->event))
			TRY(push_wait(run, record));
		else if (takes_event(options, record->event))
			TRY(G_UNLIKELY(event_reads_counters(record->event))
				    ? push_members(run, record)
				    : push_sample(run, record, record->event->index));
	}
	return check_limits(pipeline->machines);
}

/* Whether the queue is the only one to give out the ids of locations and stacks, and has much to do. */
static bool may_sum_in_background(const struct pipeline *pipeline, const struct pipeline_options *options)
{
	return options->sink_is_detached && !pipeline->exits && !options->guest_events &&
	       !options->branches && !options->branch_history &&
	       !(options->details & DETAIL(DETAIL_DATA_LOCATION)) && !options->start_ns &&
	       options->end_ns == UINT64_MAX &&
	       pipeline->recording->record_counts[PERF_RECORD_SAMPLE] >= LEAST_BACKGROUND_SAMPLES;
}

static void configure(struct pipeline *pipeline, const struct pipeline_options *options)
{
	pipeline->has_stacks = options->stacks;
	pipeline->has_auxiliary = options->samples == ALL_SAMPLES;
	pipeline->has_waits = options->samples == WAIT_SAMPLES;
	if (options->ignore_exits)
		g_clear_pointer(&pipeline->exits, exits_destroy);
	if (pipeline->exits) {
		pipeline->exits->bins = options->bins;
		begin_exits(pipeline, options);
	}
	pipeline->locations.keep_addresses = options->addresses;
	pipeline->locations.merge_unmapped = options->merge_unmapped;
	pipeline->stacks.stitch_calls = options->stitch_calls;
	pipeline->stacks.branch_history = options->branch_history;
	pipeline->details.wanted = options->details | (options->adds_waits ? DETAIL(DETAIL_WAIT) : 0);
	pipeline->has_branches = options->branches;
}

struct error *record_loop_run(struct pipeline *pipeline, const struct pipeline_options *options,
			      const struct warnings *warnings, sample_sink *sink, void *context)
{
	SCOPED(sampled_groups_deinit) struct sampled_groups groups;
	SCOPED(symbol_prefetcher_deinit)
	struct symbol_prefetcher prefetcher = { pipeline->machines, pipeline->sources };
	/* kvmprof's own recordings end with their names, so their files are seldom opened. */
	bool preload =
		options->preload && pipeline->sources->preloads && !pipeline->recording->format_version;

	sampled_groups_init(&groups);
	if (pipeline->recording->metadata.events.events->len > MAX_EVENTS)
		return error_new("the recording has more than the limit of %d events", MAX_EVENTS);
	configure(pipeline, options);
	/* Of two cores the second does best to read ahead, unless there are stacks to sum or symbols to read.
	 */
	bool in_background = may_sum_in_background(pipeline, options) &&
			     g_get_num_processors() > (options->stacks || preload ? 1 : 2);
	SCOPED(known_chains_release)
	struct known_chains *known =
		options->stacks && !options->branch_history && !options->branches
			? known_chains_create(pipeline->recording->record_counts[PERF_RECORD_SAMPLE])
			: NULL;
	SCOPED(sample_queue_release)
	struct sample_queue *queue =
		sample_queue_create(&pipeline->stacks, known, sink, context, in_background);
	struct run run = { pipeline,
			   options,
			   context,
			   &groups,
			   preload ? &prefetcher : NULL,
			   known,
			   queue,
			   sample_queue_batch(queue) };
	/* Preloading symbols keeps a core busy too, except with exits, which need few files. */
	if (g_get_num_processors() > (preload && !pipeline->exits ? 2 : 1))
		reader_read_ahead(pipeline->reader);
	uint64_t done = 0, total = count_records(pipeline->recording);
	size_t count;
	progress_tell(options->progress, 0, total);
	do {
		const struct record *records;
		TRY(reader_next(pipeline->reader, &records, &count));
		TRY(push_records(&run, records, count, warnings));
		if (!count || (done + count) / PROGRESS_RECORDS > done / PROGRESS_RECORDS)
			progress_tell(options->progress, count ? MIN(done + count, total - 1) : total, total);
		done += count;
	} while (count);
	if (pipeline->exits)
		exits_settle(pipeline->exits, !options->goes_on);
	machines_label(pipeline->machines);
	TRY(deliver(&run));
	return sample_queue_finish(queue);
}
