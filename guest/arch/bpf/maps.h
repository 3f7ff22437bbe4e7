/* The sampler's variables and maps. bpf_sampler.c sizes and fills them. */
#pragma once

#include "guest/capture/capture.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum {
	SEEN_SPACES = 4096,
	PYTHON_THREADS = 4096,
};

const volatile struct sampler_settings settings = { 0 };
const volatile struct kvm_features features = { 0 };
__u32 is_running = 0;
__u32 takes_one_in = 1;

/* Before Linux 6.1 a perf event's program may use only hash maps that are allocated in advance. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, struct guest_settings);
} guests SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, struct vcpu_key);
	__type(value, __u64);
} cpu_areas SEC(".maps");

/* Whether a slot is ordinary memory, as the recorder has found from the hypervisor's maps. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, struct memory_slot);
	__type(value, __u32);
} slot_verdicts SEC(".maps");

/* One for each CPU. A per-CPU map cannot hold this much. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct capture_scratch);
} scratch_buffers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} captures SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} marked_samples SEC(".maps");

/* A digest of each guest address space that was captured lately. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SEEN_SPACES);
	__type(key, __u32);
	__type(value, __u64);
} seen_spaces SEC(".maps");

/* The PyThreadState of each thread that was captured lately. */
struct python_thread {
	__u64 digest, state;
	__u64 rest_until_ns; /* If it has none: when to look again. */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PYTHON_THREADS);
	__type(key, __u32);
	__type(value, struct python_thread);
} python_threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, struct exit_rate_limit);
} rate_limits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct held_capture);
} held_captures SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__type(value, __u32);
} free_exit_rings SEC(".maps");

static __always_inline struct capture_scratch *this_scratch(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	return bpf_map_lookup_elem(&scratch_buffers, &cpu);
}

static __always_inline struct guest_settings *this_guest(void)
{
	__u32 pid = bpf_get_current_pid_tgid() >> 32;
	return bpf_map_lookup_elem(&guests, &pid);
}

/* Where a struct marked_sample's frames are listed. */
static __always_inline __u64 *marked_frames(struct capture_scratch *scratch)
{
	return (__u64 *)(scratch->bytes + sizeof(struct marked_sample));
}
