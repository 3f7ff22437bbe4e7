/* Captures the host's own Python processes as if they were a guest's. */
#pragma once

#include "guest/arch/bpf/tasks.h"

#define USER_ADDRESSES (1ULL << 56)

int capture_host_python(__u64 time_ns);

/* Returns whether the scratch buffer now holds a capture. */
__noinline int capture_host_python(__u64 time_ns)
{
	const struct guest_settings *host = bpf_map_lookup_elem(&guests, &(__u32){ HOST_SETTINGS });
	struct task_struct *task = bpf_get_current_task_btf();
	struct capture_scratch *scratch = this_scratch();
	__u64 ids = bpf_get_current_pid_tgid();

	if (!host || !scratch)
		return 0;
	struct capture *out = &scratch->capture;
	__u64 first_frame = BPF_CORE_READ(task, mm, start_stack);
	out->flags = CAPTURE_OF_HOST;
	if (find_python(first_frame) >= MOST_PYTHONS)
		return 0;
	__builtin_memset(scratch, 0, __builtin_offsetof(struct capture_scratch, bytes));
	/* With no levels of page tables and this slot, each address is its own. */
	scratch->slots[0].size = USER_ADDRESSES;
	scratch->segment_size = CAPTURE_SEGMENT_SIZE;
	out->time_ns = time_ns;
	out->pid = ids >> 32;
	out->tid = out->task.tid = ids;
	out->flags = CAPTURE_OF_HOST | CAPTURE_HAS_SP | CAPTURE_HAS_IP;
	out->task.mm_ctx_id = out->task.mm_start_stack = first_frame;
	out->task.mm_exec_vm = BPF_CORE_READ(task, mm, exec_vm);
	read_host_thread(task, out);
	copy_python_frames(scratch, host, 0);
	__u64 sp = out->registers[KVM_REG_SP], end = sp <= first_frame ? first_frame : NO_ADDRESS;
	copy_present_pages(scratch, 0, sp, end);
	if (first_frame - (sp + CAPTURE_SEGMENT_SIZE) <= LARGEST_FRAME)
		copy_present_pages(scratch, 0, sp + CAPTURE_SEGMENT_SIZE, end);
	return 1;
}
