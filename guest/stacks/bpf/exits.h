/*
 * Which exits' stacks leave the kernel. Each vCPU may send so many a second. Past that, a shorter capture
 * goes to a small ring of its own, from where it is sent only if a host's sample falls within that exit. The
 * recorder empties the ring when the vCPU or the recording ends.
 */
#pragma once

#include "guest/stacks/bpf/maps.h"

#define SECOND_NS 1000000000ULL
#define STACK_INTERVAL_NS (SECOND_NS / EXIT_STACKS_A_SECOND)
#define BURST_NS SECOND_NS

static __always_inline struct exit_budget *this_budget(_Bool make)
{
	__u32 tid = bpf_get_current_pid_tgid();
	struct exit_budget *budget = bpf_map_lookup_elem(&budgets, &tid);

	if (budget || !make)
		return budget;
	bpf_map_update_elem(&budgets, &tid, &(struct exit_budget){ .pid = bpf_get_current_pid_tgid() >> 32 },
			    BPF_NOEXIST);
	return bpf_map_lookup_elem(&budgets, &tid);
}

/* Half of the ring is left to the samples. */
static __always_inline _Bool spend(struct exit_budget *budget, __u64 now_ns)
{
	if (budget->next_ns > now_ns || bpf_ringbuf_query(&captures, BPF_RB_AVAIL_DATA) >
						bpf_ringbuf_query(&captures, BPF_RB_RING_SIZE) / 2)
		return 0;
	budget->next_ns = (budget->next_ns + BURST_NS < now_ns ? now_ns - BURST_NS : budget->next_ns) +
			  STACK_INTERVAL_NS;
	return 1;
}

static __always_inline _Bool has_shelf(struct exit_budget *budget)
{
	return budget->shelf || !bpf_map_pop_elem(&free_shelves, &budget->shelf);
}

static __always_inline void hold(struct exit_budget *budget, const struct capture_room *room)
{
	__u32 place = held_place(budget->shelf, budget->held);
	struct held_capture *held = bpf_map_lookup_elem(&held_captures, &place);
	__u64 size = room->capture.size;

	if (!held || size > HELD_BYTES)
		return;
	bpf_probe_read_kernel(held, sizeof(held->capture) + size, &room->capture);
	budget->held++;
	budget->latest_is_held = 1;
}

static __always_inline void send_latest(void)
{
	struct exit_budget *budget = this_budget(0);

	if (!budget || !budget->latest_is_held)
		return;
	__u32 place = held_place(budget->shelf, budget->held - 1);
	struct held_capture *held = bpf_map_lookup_elem(&held_captures, &place);
	if (!held)
		return;
	__u64 size = held->capture.size;
	if (size > HELD_BYTES ||
	    bpf_ringbuf_output(&captures, held, sizeof(held->capture) + size, BPF_RB_NO_WAKEUP))
		return;
	if (held->capture.flags & CAPTURE_OVER_RATE)
		budget->over_rate--;
	else
		budget->no_room--;
	held->capture.flags = 0;
	budget->latest_is_held = 0;
}
