/* Reads a Linux guest's task, and copies its program's stack. */
#pragma once

#include "guest/arch/bpf/python_frames.h"

enum {
	MOST_FRAME_POINTERS = 256,
	LARGEST_FRAME = 1 << 20,
};

__u64 find_frame_beyond(__u64 table, __u64 sp, __u64 bp);

/* The kernel's objects lie in its map of all RAM, which needs no walk. */
static __always_inline __u64 linux_gpa(const struct guest_settings *guest, __u64 gva)
{
	return gva >= guest->direct_start && gva < guest->direct_end ? gva - guest->direct_start
								     : gva_to_gpa(guest->top_table_gpa, gva);
}

static __always_inline __u64 linux_word(const struct guest_settings *guest, __u64 gva)
{
	return read_physical(linux_gpa(guest, gva));
}

/* Returns whether all of it could be read, and nothing has failed since the count of failures was cleared. */
static __always_inline _Bool describe_task(struct capture_scratch *scratch,
					   const struct guest_settings *guest, __u64 task)
{
	const struct task_offsets *at = &guest->offsets;
	struct capture_task *out = &scratch->capture.task;
	__u64 stack = linux_word(guest, task + at->task_stack);

	if (!stack)
		return 0;
	out->stack_top = stack + guest->stack_size - guest->stack_padding;
	out->gva = task;
	out->thread_pointer = linux_word(guest, task + at->task_thread_pointer);
	out->pid = linux_word(guest, task + at->task_tgid);
	out->tid = linux_word(guest, task + at->task_pid);
	((__u64 *)out->comm)[0] = linux_word(guest, task + at->task_comm);
	((__u64 *)out->comm)[1] = linux_word(guest, task + at->task_comm + 8);
	out->mm = linux_word(guest, task + at->task_mm);
	if (out->mm) {
		out->mm_ctx_id = linux_word(guest, out->mm + at->mm_ctx_id);
		out->mm_changes = at->mm_changes == (__u32)-1 ? changes_by_time(scratch->capture.time_ns)
							      : linux_word(guest, out->mm + at->mm_changes);
		out->mm_exec_vm = linux_word(guest, out->mm + at->mm_exec_vm);
		out->mm_start_stack = linux_word(guest, out->mm + at->mm_start_stack);
	}
	if (scratch->failed_reads)
		return 0;
	scratch->capture.flags |= CAPTURE_HAS_TASK;
	if (at->task_cgroups == (__u32)-1)
		return 1;
	out->cgroups = linux_word(guest, task + at->task_cgroups);
	__u64 cgroup = linux_word(guest, out->cgroups + at->dfl_cgrp);
	out->cgroup_id = linux_word(guest, linux_word(guest, cgroup + at->cgroup_kn) + at->kn_id);
	return 1;
}

static __always_inline __u64 user_table(const struct guest_settings *guest, __u64 mm)
{
	return linux_gpa(guest, linux_word(guest, mm + guest->offsets.mm_pgd));
}

/* The main thread's arguments and environment lie above its first frame, and are left alone. */
static __always_inline void copy_user_stack(const struct capture_scratch *scratch,
					    const struct guest_settings *guest, __u64 mm, __u64 sp)
{
	if (!mm || (__s64)sp <= 0)
		return;
	__u64 first_frame = scratch->capture.task.mm_start_stack;
	copy_present_pages(scratch, user_table(guest, mm), sp, sp <= first_frame ? first_frame : NO_ADDRESS);
}

/* Where the frame pointers lead out of the segment at @sp: on in a deep stack, or into a goroutine's. Or 0.
 */
__noinline __u64 find_frame_beyond(__u64 table, __u64 sp, __u64 bp)
{
	if (bp - sp >= CAPTURE_SEGMENT_SIZE)
		return 0;
	for (int i = 0; i < MOST_FRAME_POINTERS; i++) {
		__u64 outer = read_word(table, bp);
		if (outer - sp >= CAPTURE_SEGMENT_SIZE) {
			__u64 next = outer ? read_word(table, outer) : 0;
			return outer % 8 || (next && next - outer > LARGEST_FRAME) ? 0 : outer;
		}
		if (outer <= bp)
			break;
		bp = outer;
	}
	return 0;
}

/* A second segment goes on in a main thread's stack, or else follows the frame pointers. */
static __always_inline void copy_user_stacks(const struct capture_scratch *scratch,
					     const struct guest_settings *guest, __u64 sp, __u64 bp)
{
	__u64 mm = scratch->capture.task.mm, next = sp + CAPTURE_SEGMENT_SIZE;

	copy_user_stack(scratch, guest, mm, sp);
	if (!mm || scratch->capture.flags & CAPTURE_BRIEF)
		return;
	if (scratch->capture.task.mm_start_stack - next > LARGEST_FRAME) {
		bp = find_frame_beyond(user_table(guest, mm), sp, bp);
		next = bp ? bp - CALLER_S_FRAME : 0;
	}
	copy_user_stack(scratch, guest, mm, next);
}
