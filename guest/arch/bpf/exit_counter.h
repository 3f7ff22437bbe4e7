/*
 * Counts exits for live views. A thread's tracepoints are held from an exit to its entry. The first exit of
 * each kind in a period is then sent as the samples that perf would have written, and those like it are only
 * counted. An exit in which the thread loses its CPU or a timer fires, as for a sample, is always sent.
 *
 * The kernel never runs one of these programs inside another.
 */
#pragma once

#include "guest/arch/bpf/host_types.h"
#include "guest/arch/bpf/maps.h"
#include "guest/capture/traced_event.h"
#include "host/exits/exit_counts.h"

#include <linux/perf_event.h>

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

enum {
	HELD_SAMPLES = 8,
	OPEN_COUNTS = 64,
	COUNT_PLACES = 256,
};

/* As the recorder's auxiliary events have it. */
struct sample_head {
	struct perf_event_header header;
	__u64 id, ip;
	__u32 pid, tid;
	__u64 time_ns;
	__u32 cpu, reserved;
	__u32 raw_size, first_word;
};

struct traced_sample {
	struct sample_head head;
	__u32 words[RAW_WORDS - 1];
};

struct exit_counter {
	struct {
		__u64 key, start_ns, latest_ns;
		__u32 hypervisor_ns, polling_ns;
		__u32 is_sent, is_in_hypervisor;
	} open;
	__u64 period, vcpu, counts_id;
	__u64 keys[COUNTED_KINDS];
	__u32 held_count, used_counts;
	struct traced_sample held[HELD_SAMPLES + 1];
	struct sample_head counts_head;
	struct exit_count counts[OPEN_COUNTS];
	__u8 places[COUNT_PLACES]; /* In @counts, by a hash of kind and bin. */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct exit_counter);
} exit_counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, TRACED_EVENTS);
	__type(key, __u32);
	__type(value, struct traced_event);
} traced_events SEC(".maps");

/* Each CPU's EXIT_COUNTS_EVENT. Its own samples carry those that are made here. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counts_events SEC(".maps");

int on_kvm_event(void *event);
int on_switch(void *event);
int on_rename(void *event);
int on_timer(void *event);

/* Whether the thread has a perf event of its own. */
static __always_inline _Bool is_traced(void)
{
	struct task_struct___6_1 *old = POINTER(bpf_get_current_task());

	if (bpf_core_field_exists(old->perf_event_ctxp[1]))
		return BPF_CORE_READ(old, perf_event_ctxp[1]);
	return BPF_CORE_READ((struct task_struct *)old, perf_event_ctxp);
}

static __always_inline void begin_sample(struct sample_head *head, __u64 id, __u32 size, __u64 time_ns)
{
	__u64 ids = bpf_get_current_pid_tgid();

	*head = (struct sample_head){ { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, size },
				      id,
				      .pid = ids >> 32,
				      .tid = ids,
				      .time_ns = time_ns,
				      .cpu = bpf_get_smp_processor_id(),
				      .raw_size = size - __builtin_offsetof(struct sample_head, first_word) };
}

/* The verifier follows a bound only on the register that is then used. */
static __always_inline __u64 at_most(__u64 count, __u64 most)
{
	__asm__ volatile("if %0 <= %1 goto +1\n%0 = %1" : "+r"(count) : "r"(most));
	return count;
}

/* Where there is no room, the kernel tells of the loss. */
static __always_inline _Bool output(void *context, void *samples, __u64 size)
{
	return !bpf_perf_event_output(context, &counts_events, BPF_F_CURRENT_CPU, samples, size);
}

static __always_inline void send_held(void *context, struct exit_counter *counter)
{
	__u64 count = at_most(counter->held_count, HELD_SAMPLES);

	if (count)
		output(context, counter->held, count * sizeof(struct traced_sample));
	counter->held_count = 0;
}

static __always_inline void send_counts(void *context, struct exit_counter *counter, __u64 now_ns)
{
	__u64 count = at_most(counter->used_counts, OPEN_COUNTS),
	      size = sizeof(struct sample_head) + count * sizeof(struct exit_count);

	if (!count)
		return;
	begin_sample(&counter->counts_head, counter->counts_id, size, now_ns);
	output(context, &counter->counts_head, size);
	counter->used_counts = 0;
}

/* Sends what is held, and gives the exit that it ends a number. */
static __always_inline _Bool send_as_kind(void *context, struct exit_counter *counter, __u32 kind)
{
	__u64 count = at_most(counter->held_count, HELD_SAMPLES);
	struct sample_head *head = &counter->held[count].head;

	begin_sample(head, counter->counts_id, sizeof(*head), counter->open.latest_ns);
	head->first_word = kind;
	counter->held_count = 0;
	return output(context, counter->held, count * sizeof(struct traced_sample) + sizeof(*head));
}

/* Eight for each power of two. */
static __always_inline __u32 bin_of(__u32 ns)
{
	__u32 bin = 0;

#pragma unroll
	for (int shift = 16; shift; shift /= 2) {
		__u32 step = (__u32)((7 - (__s64)(ns >> shift)) >> 63) & shift;
		ns >>= step;
		bin += 8 * step;
	}
	return bin + ns;
}

static __always_inline void count_exit(void *context, struct exit_counter *counter, __u32 kind, __u32 ns)
{
	__u32 bin = bin_of(ns);
	__u8 *place = &counter->places[(kind * 37 + bin) % COUNT_PLACES];
	struct exit_count *count = &counter->counts[*place % OPEN_COUNTS];

	if (*place >= counter->used_counts || count->kind != kind || count->bin != bin) {
		*place = counter->used_counts++;
		count = &counter->counts[*place % OPEN_COUNTS];
		*count = (struct exit_count){ kind, bin };
	}
	count->count++;
	count->total_ns += ns;
	count->max_ns = ns > count->max_ns ? ns : count->max_ns;
	count->hypervisor_ns += counter->open.hypervisor_ns;
	count->polling_ns += counter->open.polling_ns;
	counter->held_count = 0;
	if (counter->used_counts == OPEN_COUNTS)
		send_counts(context, counter, counter->open.latest_ns);
}

/* A thread may turn to another vCPU, which has numbers of its own. */
static __always_inline void end_exit(void *context, struct exit_counter *counter)
{
	__u64 now_ns = counter->open.latest_ns, ns = now_ns - counter->open.start_ns,
	      key = counter->open.key | 1;
	struct task_struct *task = POINTER(bpf_get_current_task());
	__u64 vcpu = (__u64)BPF_CORE_READ(task, preempt_notifiers.first);

	if (now_ns >> COUNTING_PERIOD_BITS != counter->period || vcpu != counter->vcpu) {
		send_counts(context, counter, now_ns);
		__builtin_memset(counter->keys, 0, sizeof(counter->keys));
		counter->period = now_ns >> COUNTING_PERIOD_BITS;
	}
	if (!counter->open.is_sent && ns <= settings.counted_ns && vcpu == counter->vcpu) {
		__u64 place = ((key + counter->period) * GOLDEN_RATIO >> 32) % COUNTED_KINDS;
		if (counter->keys[place] && counter->keys[place] != key)
			place = (place + 1) % COUNTED_KINDS;
		if (counter->keys[place] == key)
			count_exit(context, counter, place + 1, ns);
		else if (!counter->keys[place] && send_as_kind(context, counter, place + 1))
			counter->keys[place] = key;
	}
	send_held(context, counter);
	counter->vcpu = vcpu;
	__builtin_memset(&counter->open, 0, sizeof(counter->open));
}

static __always_inline void follow_exit(struct exit_counter *counter, const struct traced_event *traced,
					const struct traced_sample *sample, __u32 halt_ns)
{
	__u64 since_ns = sample->head.time_ns - counter->open.latest_ns, key = counter->open.key ^ traced->id;

#pragma unroll
	for (int i = 2; i < RAW_WORDS; i++)
		key = (key ^ (sample->words[i - 1] & traced->key_mask[i])) * GOLDEN_RATIO;
	counter->open.key = key ^ key >> 32;
	counter->open.hypervisor_ns += counter->open.is_in_hypervisor ? since_ns : 0;
	counter->open.polling_ns += halt_ns < since_ns ? halt_ns : since_ns;
	counter->open.is_in_hypervisor = traced->role == ROLE_TO_HYPERVISOR;
	counter->open.latest_ns = sample->head.time_ns;
	counter->open.is_sent |= traced->role == ROLE_UNCOUNTABLE || counter->held_count == HELD_SAMPLES ||
				 (traced->role == ROLE_EXIT && counter->open.start_ns);
	if (traced->role == ROLE_EXIT)
		counter->open.start_ns = sample->head.time_ns;
}

/* The first eight bytes of @event are not the tracepoint's. The programs return 1, for perf's other users. */
SEC("tracepoint")
int on_kvm_event(void *event)
{
	const struct traced_event *traced =
		bpf_map_lookup_elem(&traced_events, &(__u32){ bpf_get_attach_cookie(event) });
	struct traced_sample sample;
	__u32 halt_ns = 0;

	if (!is_running || !traced || (settings.only_traced && !is_traced()))
		return 1;
	begin_sample(&sample.head, traced->id, sizeof(sample), bpf_ktime_get_ns());
	bpf_probe_read_kernel(&sample.head.first_word, RAW_WORDS * sizeof(__u32), event);
	sample.head.first_word = traced->type;
	sample.words[0] = sample.head.tid;
	struct exit_counter *counter = bpf_task_storage_get(&exit_counters, bpf_get_current_task_btf(), NULL,
							    BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!counter) {
		output(event, &sample, sizeof(sample));
		return 1;
	}
	if (traced->role == ROLE_HALT_END)
		bpf_probe_read_kernel(&halt_ns, sizeof(halt_ns), (__u32 *)event + traced->ns_word % 32);
	counter->counts_id = traced->counts_id;
	counter->held[counter->held_count++ % HELD_SAMPLES] = sample;
	follow_exit(counter, traced, &sample, halt_ns);
	if (traced->role == ROLE_ENTRY)
		end_exit(event, counter);
	else if (counter->open.is_sent)
		send_held(event, counter);
	return 1;
}

static __always_inline struct exit_counter *send_open_exit(void *context)
{
	struct exit_counter *counter =
		bpf_task_storage_get(&exit_counters, bpf_get_current_task_btf(), NULL, 0);

	if (!counter)
		return NULL;
	counter->open.is_sent |= counter->held_count;
	send_held(context, counter);
	return counter;
}

static __always_inline int send_all(void *context)
{
	struct exit_counter *counter = send_open_exit(context);

	if (counter)
		send_counts(context, counter, bpf_ktime_get_ns());
	return 1;
}

SEC("tracepoint/sched/sched_switch")
int on_switch(void *event)
{
	return send_all(event);
}

/* An exec ends a vCPU, but need not make its thread switch. */
SEC("tracepoint/task/task_rename")
int on_rename(void *event)
{
	return send_all(event);
}

/* The tick also reaches a thread that stays in its hypervisor. */
SEC("tracepoint/timer/hrtimer_expire_entry")
int on_timer(void *event)
{
	struct exit_counter *counter = send_open_exit(event);
	__u64 now_ns = counter ? bpf_ktime_get_ns() : 0;

	if (counter && now_ns >> COUNTING_PERIOD_BITS != counter->period)
		send_counts(event, counter, now_ns);
	return 1;
}
