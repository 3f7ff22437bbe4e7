/*
 * Which exits' stacks leave the kernel. Each vCPU may send so many a second. Past that, a shorter capture
 * goes to a small ring of its own, from where it is sent only if a host's sample falls within that exit. The
 * recorder empties the ring when the vCPU or the recording ends.
 */
#pragma once

#include "guest/arch/bpf/maps.h"

#define SECOND_NS 1000000000ULL
#define STACK_INTERVAL_NS (SECOND_NS / EXIT_STACKS_A_SECOND)
#define BURST_NS SECOND_NS

int add_rate_limit(__u32 tid);

/* Its entry would otherwise lie in the frames above a capture, and all of those may have only 512 bytes. */
__noinline int add_rate_limit(__u32 tid)
{
	return (int)bpf_map_update_elem(&rate_limits, &tid,
					&(struct exit_rate_limit){ .pid = bpf_get_current_pid_tgid() >> 32 },
					BPF_NOEXIST);
}

static __always_inline struct exit_rate_limit *this_rate_limit(_Bool make)
{
	__u32 tid = bpf_get_current_pid_tgid();
	struct exit_rate_limit *limit = bpf_map_lookup_elem(&rate_limits, &tid);

	if (limit || !make)
		return limit;
	add_rate_limit(tid);
	return bpf_map_lookup_elem(&rate_limits, &tid);
}

/* Whether more than one in @parts of the ring is in use. */
static __always_inline _Bool ring_is_fuller_than(__u64 parts)
{
	return bpf_ringbuf_query(&captures, BPF_RB_AVAIL_DATA) >
	       bpf_ringbuf_query(&captures, BPF_RB_RING_SIZE) / parts;
}

/* Half of the ring is left to the samples. */
static __always_inline _Bool rate_limit_admits(struct exit_rate_limit *limit, __u64 now_ns)
{
	if (limit->next_ns > now_ns || ring_is_fuller_than(2))
		return 0;
	limit->next_ns =
		(limit->next_ns + BURST_NS < now_ns ? now_ns - BURST_NS : limit->next_ns) + STACK_INTERVAL_NS;
	return 1;
}

static __always_inline _Bool has_exit_ring(struct exit_rate_limit *limit)
{
	return limit->exit_ring || !bpf_map_pop_elem(&free_exit_rings, &limit->exit_ring);
}

static __always_inline void hold(struct exit_rate_limit *limit, const struct capture_scratch *scratch)
{
	__u32 place = held_place(limit->exit_ring, limit->held);
	struct held_capture *held = bpf_map_lookup_elem(&held_captures, &place);
	__u64 size = scratch->capture.size;

	if (!held || size > HELD_BYTES)
		return;
	bpf_probe_read_kernel(held, sizeof(held->capture) + size, &scratch->capture);
	limit->held++;
	limit->latest_is_held = 1;
}

/* Or NULL. */
static __always_inline struct held_capture *latest_held(const struct exit_rate_limit *limit)
{
	__u32 place = held_place(limit->exit_ring, limit->held - 1);

	return limit->latest_is_held ? bpf_map_lookup_elem(&held_captures, &place) : NULL;
}

/* For one that has been sent, or replaced. */
static __always_inline void release_latest(struct exit_rate_limit *limit, struct held_capture *held)
{
	if (held->capture.flags & CAPTURE_OVER_RATE)
		limit->over_rate--;
	else
		limit->no_room--;
	held->capture.flags = 0;
	limit->latest_is_held = 0;
}

static __always_inline void send_latest(struct exit_rate_limit *limit)
{
	struct held_capture *held = latest_held(limit);

	if (!held)
		return;
	__u64 size = held->capture.size;
	if (size <= HELD_BYTES &&
	    !bpf_ringbuf_output(&captures, held, sizeof(held->capture) + size, BPF_RB_NO_WAKEUP))
		release_latest(limit, held);
}
