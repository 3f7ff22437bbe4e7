#include "guest/vm/sampler.h"

#include "guest/vm/exit_stacks.h"
#include "guest/vm/roster.h"
#include "guest/vm/stack_drops.h"
#include "host/arch/guest_mode.h"
#include "host/base/bytes.h"
#include "host/base/clock.h"
#include "host/exits/traces.h"
#include "host/machine/locations.h"
#include "host/perfdata/record_encode.h"

#include <inttypes.h>

#define SAMPLE_DELAY_NS SECOND_NS /* The kernel writes a sample this soon after its capture. */

enum {
	TICK_MS = 100,
	ENDING_TICK_MS = 10,
	SWEEP_INTERVAL_US = 250000,
	MAX_HELD_BYTES = 256 << 20,
	MAX_INBOX_BYTES = 64 << 20,
};

/* The record of a sample or a map follows it. One of size 0 stands for a loss. */
struct letter {
	const struct event *event;
	uint32_t cpu, size;
	bool is_nested;
};

struct cpu_queue {
	GQueue observations;
	bool after_loss;
};

struct sampler {
	struct stack_source source;
	const struct warnings *warnings;
	enum sampler_mode mode;
	struct bpf_sampler *bpf;
	struct roster *roster;
	GThread *thread;
	struct stack_drops *drops;
	bool awaits_exit_event, mode_is_stale;

	/* The thread's. */
	struct tracer *tracer;
	GArray *cpus;
	size_t held_bytes;
	struct chain chain;
	struct exit_stacks exit_stacks;

	GMutex lock;
	GByteArray *inbox, *outbox;
	uint64_t handed_back;
	uint64_t collected_ns,
		told_ns; /* The recorder has passed on all records up to the collect before its last. */
	bool ending, done;
};

static struct cpu_queue *queue_of(struct sampler *sampler, uint32_t cpu)
{
	if (cpu >= sampler->cpus->len)
		g_array_set_size(sampler->cpus, cpu + 1);
	return &g_array_index(sampler->cpus, struct cpu_queue, cpu);
}

static struct observation *take_oldest(struct sampler *sampler, struct cpu_queue *queue, uint64_t until_ns)
{
	const struct observation *oldest = g_queue_peek_head(&queue->observations);

	if (!oldest || oldest->capture.time_ns > until_ns)
		return NULL;
	sampler->held_bytes -= sizeof(*oldest) + oldest->capture.size;
	return g_queue_pop_head(&queue->observations);
}

static void on_capture(void *context, const struct capture *capture)
{
	struct sampler *sampler = context;
	struct cpu_queue *queue = queue_of(sampler, capture->cpu);

	roster_inform(sampler->roster, sampler->tracer);
	if (capture->flags & CAPTURE_AT_EXIT) {
		exit_stacks_add(&sampler->exit_stacks, sampler->tracer, capture);
		return;
	}
	if (sampler->held_bytes > MAX_HELD_BYTES)
		return;
	sampler->held_bytes += sizeof(struct observation) + capture->size;
	g_queue_push_tail(&queue->observations, tracer_observe(sampler->tracer, capture));
}

/*
 * The last capture on the sample's CPU that is no later. If its own was dropped, the one before has already
 * been taken by its own sample, unless that was lost too.
 */
static struct observation *find_observation(struct sampler *sampler, const struct record *sample)
{
	struct cpu_queue *queue = queue_of(sampler, sample->cpu);
	struct observation *found = NULL;

	for (struct observation *next; (next = take_oldest(sampler, queue, sample->time_ns)); found = next) {
		if (found && found->capture.flags & CAPTURE_FOR_COMPARISON &&
		    next->capture.flags & CAPTURE_HAS_SP)
			next->without_sp = found;
		else
			observation_destroy(found);
	}
	const struct capture *capture = found ? &found->capture : NULL;
	if (capture &&
	    (queue->after_loss || capture->tid != (uint32_t)sample->tid ||
	     (capture->flags & CAPTURE_HAS_SP && capture->registers[KVM_REG_IP] != sample->sample.ip)))
		g_clear_pointer(&found, observation_destroy);
	queue->after_loss = false;
	return found;
}

/* Where the host's mode bit is stale, a Linux guest's address gives the mode. */
static unsigned cpumode_of(const struct sampler *sampler, const struct record *sample,
			   const struct observation *seen)
{
	if (!sampler->mode_is_stale || !seen || !seen->task ||
	    seen->capture.flags & (CAPTURE_NESTED | CAPTURE_NOT_LONG_MODE))
		return record_cpumode(sample);
	return address_is_high(sample->sample.ip) ? PERF_RECORD_MISC_GUEST_KERNEL
						  : PERF_RECORD_MISC_GUEST_USER;
}

static void trace_sample(struct sampler *sampler, const struct record *sample, struct observation *seen,
			 uint64_t marker)
{
	enum drop_cause cause =
		tracer_trace(sampler->tracer, seen, sample->sample.ip, marker, &sampler->chain);

	if (cause)
		stack_drops_add(sampler->drops, sample, cause);
	else if (!(seen->capture.flags & CAPTURE_NESTED))
		stack_drops_add_followed(sampler->drops, sample->pid, seen->test_program);
}

static void finish_sample(struct sampler *sampler, struct record sample, bool is_nested, const uint8_t *start)
{
	bool after_loss = queue_of(sampler, sample.cpu)->after_loss;
	struct observation *seen = find_observation(sampler, &sample);
	unsigned cpumode = cpumode_of(sampler, &sample, seen);
	uint64_t marker =
		cpumode == PERF_RECORD_MISC_GUEST_USER ? PERF_CONTEXT_GUEST_USER : PERF_CONTEXT_GUEST_KERNEL;

	sample.misc = (sample.misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | cpumode;
	sampler->chain.count = 0;
	if (seen) {
		trace_sample(sampler, &sample, seen, marker);
	} else {
		chain_add_uncaptured(&sampler->chain, marker, sample.sample.ip, is_nested);
		stack_drops_add(sampler->drops, &sample, after_loss ? DROP_BESIDE_LOSS : DROP_BEHIND);
	}
	record_encode_with_chain(&sample, start, sampler->chain.words, sampler->chain.count,
				 tracer_output(sampler->tracer));
	observation_destroy(seen);
}

/* The samples of these captures were lost or left out, as all up to @told_ns have come. */
static void forget_unclaimed(struct sampler *sampler, uint64_t told_ns)
{
	for (uint32_t cpu = 0; cpu < sampler->cpus->len; cpu++) {
		for (struct observation *stale;
		     (stale = take_oldest(sampler, queue_of(sampler, cpu),
					  told_ns - MIN(told_ns, SAMPLE_DELAY_NS)));)
			observation_destroy(stale);
	}
}

static uint64_t finish_samples(struct sampler *sampler, const GByteArray *letters)
{
	struct cursor cur = cursor_make(letters->data, letters->len, false);
	uint64_t count = 0;

	while (cursor_left(&cur)) {
		struct letter letter;
		memcpy(&letter, cursor_take(&cur, sizeof(letter)), sizeof(letter));
		if (!letter.size) {
			queue_of(sampler, letter.cpu)->after_loss = true;
			continue;
		}
		struct cursor bytes = cursor_slice(&cur, letter.size, 1);
		struct record_header header = record_header_parse(&bytes);
		struct record record;
		record_parse(letter.event, header, &bytes, &record);
		if (record.type == PERF_RECORD_SAMPLE)
			finish_sample(sampler, record, letter.is_nested, bytes.data);
		else
			tracer_add_map(sampler->tracer, &record.map);
		count += record.type == PERF_RECORD_SAMPLE;
	}
	return count;
}

static void *work(void *context)
{
	struct sampler *sampler = context;
	GByteArray *out = tracer_output(sampler->tracer), *letters = g_byte_array_new();
	int64_t next_sweep_us = 0;

	for (bool ending = false, done = false; !done;) {
		bpf_sampler_wait(sampler->bpf, ending ? ENDING_TICK_MS : TICK_MS);
		g_mutex_lock(&sampler->lock);
		GByteArray *empty = g_byte_array_set_size(letters, 0);
		ending = sampler->ending;
		uint64_t told_ns = ending ? UINT64_MAX : sampler->told_ns;
		letters = sampler->inbox;
		sampler->inbox = empty;
		g_mutex_unlock(&sampler->lock);

		roster_inform(sampler->roster, sampler->tracer);
		bpf_sampler_drain(sampler->bpf);
		int64_t now_us = g_get_monotonic_time();
		if (ending || now_us >= next_sweep_us) {
			bpf_sampler_take_held(sampler->bpf, ending, sampler->exit_stacks.drops);
			roster_sweep(sampler->roster, sampler->tracer, now_us);
			next_sweep_us = now_us + SWEEP_INTERVAL_US;
		}
		uint64_t count = finish_samples(sampler, letters);
		forget_unclaimed(sampler, told_ns);
		if (ending)
			roster_settle_drops(sampler->roster, sampler->drops);
		exit_stacks_write(&sampler->exit_stacks, sampler->tracer, told_ns);
		bool idle = tracer_advance(sampler->tracer, ending);

		LOCK_SCOPE(&sampler->lock);
		bytes_put(sampler->outbox, out->data, out->len);
		g_byte_array_set_size(out, 0);
		sampler->handed_back += count;
		done = sampler->done = ending && idle;
	}
	g_byte_array_unref(letters);
	return NULL;
}

/* It starts with the first event, when the recorder has blocked the signals that it must not get. */
static void start(struct sampler *sampler)
{
	if (!sampler->thread && !sampler->source.only_nesting)
		sampler->thread = g_thread_new("kvmprof", work, sampler);
}

static struct error *attach(struct stack_source *source, const struct event *event, int fd)
{
	struct sampler *sampler = (struct sampler *)source;

	start(sampler);
	if (!event->is_auxiliary)
		return event->attr.type == PERF_TYPE_TRACEPOINT ? NULL : bpf_sampler_attach(sampler->bpf, fd);
	if (g_str_equal(event->name, EXIT_STACK_EVENT))
		sampler->exit_stacks.event = event;
	if (!sampler->awaits_exit_event || !g_str_equal(event->name, trace_types[TRACE_EXIT].name))
		return NULL;
	sampler->awaits_exit_event = false;
	return bpf_sampler_attach_to_exits(sampler->bpf, fd);
}

static void set_running(struct stack_source *source, bool running)
{
	bpf_sampler_set_running(((struct sampler *)source)->bpf, running);
}

static bool post(struct sampler *sampler, struct letter letter, const uint8_t *bytes)
{
	LOCK_SCOPE(&sampler->lock);

	if (sampler->inbox->len > MAX_INBOX_BYTES)
		return false;
	bytes_put(sampler->inbox, &letter, sizeof(letter));
	bytes_put(sampler->inbox, bytes, letter.size);
	return true;
}

static bool take(struct stack_source *source, const struct record *sample, bool is_nested,
		 const uint8_t *bytes, size_t size)
{
	return !source->only_nesting && cpumode_is_guest(record_cpumode(sample)) &&
	       post((struct sampler *)source,
		    (struct letter){ sample->event, sample->cpu, (uint32_t)size, is_nested }, bytes);
}

static void note_map(struct stack_source *source, const struct record *map, const uint8_t *bytes, size_t size)
{
	if (!source->only_nesting)
		post((struct sampler *)source, (struct letter){ map->event, map->cpu, (uint32_t)size },
		     bytes);
}

static void note_loss(struct stack_source *source, uint32_t cpu)
{
	if (!source->only_nesting)
		post((struct sampler *)source, (struct letter){ .cpu = cpu }, (const uint8_t *)"");
}

static bool sample_is_nested(struct stack_source *source, const struct record *sample)
{
	return nesting_has(bpf_sampler_nesting(((struct sampler *)source)->bpf), sample);
}

static uint64_t collect(struct stack_source *source, GByteArray *out)
{
	struct sampler *sampler = (struct sampler *)source;
	LOCK_SCOPE(&sampler->lock);

	bytes_put(out, sampler->outbox->data, sampler->outbox->len);
	g_byte_array_set_size(sampler->outbox, 0);
	sampler->told_ns = sampler->collected_ns;
	sampler->collected_ns = now_ns();
	return sampler->handed_back;
}

static bool finish(struct stack_source *source)
{
	struct sampler *sampler = (struct sampler *)source;
	LOCK_SCOPE(&sampler->lock);

	sampler->ending = true;
	return sampler->done || !sampler->thread;
}

struct error *sampler_create(const struct sampler_settings *settings, const struct symbol_sources *sources,
			     struct drop_tally *drops, struct sampler **ret)
{
	static const struct stack_source_methods methods = { attach,	set_running,	  take,	   note_map,
							     note_loss, sample_is_nested, collect, finish };
	g_autofree struct sampler *sampler = g_new0(struct sampler, 1);

	TRY(bpf_sampler_create(settings, on_capture, sampler, &sampler->bpf));
	sampler->source = (struct stack_source){ &methods, settings->only_nesting };
	sampler->warnings = sources->warnings;
	sampler->mode = settings->mode;
	sampler->awaits_exit_event = settings->at_exits;
	sampler->roster = roster_create(sampler->bpf);
	sampler->tracer = tracer_create(sources, drops);
	sampler->drops = stack_drops_create(drops);
	sampler->exit_stacks.drops = drops;
	sampler->mode_is_stale = guest_mode_is_stale_here();
	sampler->cpus = g_array_new(FALSE, TRUE, sizeof(struct cpu_queue));
	sampler->inbox = g_byte_array_new();
	sampler->outbox = g_byte_array_new();
	g_mutex_init(&sampler->lock);
	*ret = TAKE(sampler);
	return NULL;
}

static void report_comparison(const struct sampler *sampler)
{
	struct comparison tally = tracer_comparison(sampler->tracer);

	warnings_add(sampler->warnings,
		     "kernel stacks without Intel's hidden registers: %" PRIu64 " equal, %" PRIu64
		     " cut, %" PRIu64 " wrong",
		     tally.equal, tally.cut, tally.wrong);
}

bool sampler_destroy(struct sampler *sampler)
{
	if (!finish(&sampler->source))
		return false;
	if (sampler->thread)
		g_thread_join(sampler->thread);
	if (sampler->mode == SAMPLER_COMPARE)
		report_comparison(sampler);
	for (uint32_t cpu = 0; cpu < sampler->cpus->len; cpu++)
		g_queue_clear_full(&queue_of(sampler, cpu)->observations,
				   (GDestroyNotify)observation_destroy);
	stack_drops_destroy(sampler->drops);
	exit_stacks_deinit(&sampler->exit_stacks);
	tracer_destroy(sampler->tracer);
	roster_destroy(sampler->roster);
	bpf_sampler_destroy(sampler->bpf);
	g_array_unref(sampler->cpus);
	g_byte_array_unref(sampler->inbox);
	g_byte_array_unref(sampler->outbox);
	g_mutex_clear(&sampler->lock);
	g_free(sampler);
	return true;
}

struct stack_source *sampler_source(struct sampler *sampler)
{
	return &sampler->source;
}

struct error *sampler_update_guest(struct sampler *sampler, int32_t pid, struct linux_kernel_info *info)
{
	return roster_update(sampler->roster, pid, info);
}
