/* Copies the code and the ucall of a guest that is not known as Linux, and chooses among its exits. */
#pragma once

#include "guest/arch/bpf/exits.h"
#include "guest/arch/bpf/guest_memory.h"

static __always_inline void copy_code(struct capture *out, __u64 table, __u64 ip)
{
	out->code_address = ip & ~(__u64)(CAPTURE_CODE_SIZE - 1);
	__u64 hva = gpa_to_hva(gva_to_gpa(table, out->code_address));
	if (hva && !bpf_probe_read_user(out->code, CAPTURE_CODE_SIZE, POINTER(hva)))
		out->flags |= CAPTURE_HAS_CODE;
}

/* From Linux 6.2 a selftest passes its ucall by the hypervisor's address. That is in the slot of its code. */
static __always_inline void copy_ucall(struct capture_scratch *scratch, __u64 table, __u64 address)
{
	struct capture *out = &scratch->capture;
	__u64 start = out->operand = address;

	for (int i = 0; i < CAPTURE_SLOTS; i++) {
		const struct memory_slot *slot = &scratch->slots[i];
		if (out->operand - slot->hva < slot->size) {
			start = slot->gpa + (out->operand - slot->hva);
			scratch->paging.levels = 0;
		}
	}
	if (copy_segment(table, start, start + CAPTURE_UCALL_SIZE))
		out->segments[(out->segment_count - 1) % CAPTURE_SEGMENTS].gva = out->operand;
}

static __always_inline _Bool is_in_hypervisor_s_code(__u64 ip)
{
	struct task_struct *task = POINTER(bpf_get_current_task());

	return ip >= BPF_CORE_READ(task, mm, start_code) && ip < BPF_CORE_READ(task, mm, end_code);
}

/* Any exit gives a glimpse of where the guest runs, now and then. A halt may be the last exit of all. */
static __always_inline _Bool is_notable(struct exit_rate_limit *limit, __u32 kind, __u64 ip, __u64 now_ns)
{
	_Bool is_due = now_ns >= limit->next_glimpse_ns;

	if (kind == CAPTURE_HALT ? !is_due && ip == limit->notable_ip : !kind && !is_due)
		return 0;
	if (!kind || kind == CAPTURE_HALT)
		limit->next_glimpse_ns = now_ns + SECOND_NS / GLIMPSES_A_SECOND;
	limit->notable_ip = ip;
	return 1;
}
