/* Finds a Linux guest's current task, and copies its stacks. */
#pragma once

#include "guest/arch/x86_64/bpf/python_frames.h"
#include "guest/arch/x86_64/bpf/registers.h"

enum {
	MOST_FRAME_POINTERS = 256,
	LARGEST_FRAME = 1 << 20,
};

int read_task(__u32 apic_id);
__u64 find_frame_beyond(__u64 table, __u64 sp, __u64 bp);
int copy_linux_stacks(void);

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

/* No register is needed for this, so it is the same on every vendor's CPU. */
__noinline int read_task(__u32 apic_id)
{
	struct capture_scratch *scratch = this_scratch();
	const struct guest_settings *guest = this_guest();

	if (!scratch || !guest)
		return 0;
	const struct task_offsets *at = &guest->offsets;
	struct capture_task *out = &scratch->capture.task;
	const __u64 *area =
		bpf_map_lookup_elem(&cpu_areas, &(struct vcpu_key){ scratch->capture.pid, apic_id });
	scratch->levels = guest->levels;
	scratch->failed_reads = 0;
	if (!area || linux_word(guest, *area + at->this_cpu_off) != *area)
		return 0;
	__u64 task = linux_word(guest, *area + at->current_task),
	      stack = linux_word(guest, task + at->task_stack);
	if (!stack)
		return 0;
	out->stack_top = stack + guest->stack_size - guest->stack_padding;
	out->gva = task;
	out->thread_pointer = linux_word(guest, task + at->task_thread_pointer);
	out->pid = linux_word(guest, task + at->task_tgid);
	out->tid = linux_word(guest, task + at->task_pid);
	((__u64 *)out->comm)[0] = linux_word(guest, task + at->task_comm);
	((__u64 *)out->comm)[1] = linux_word(guest, task + at->task_comm + 8);
	if (at->hardirq_stack_inuse && linux_word(guest, *area + at->hardirq_stack_inuse) & 0xff)
		out->irq_stack_top = linux_word(guest, *area + at->hardirq_stack_ptr) + 8;
	else if (at->irq_count && (__s32)linux_word(guest, *area + at->irq_count) >= 0)
		out->irq_stack_top = linux_word(guest, *area + at->hardirq_stack_ptr);
	out->mm = linux_word(guest, task + at->task_mm);
	if (out->mm) {
		out->mm_ctx_id = linux_word(guest, out->mm + at->mm_ctx_id);
		out->mm_tlb_gen = linux_word(guest, out->mm + at->mm_tlb_gen);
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

/* The segments of an exit that is only held are short, so it gets two. */
static __always_inline void copy_from_top(const struct capture_scratch *scratch, __u64 table, __u64 top)
{
	__u64 size = scratch->segment_size;
	__u64 start = lowest_readable(table, top, size < CAPTURE_SEGMENT_SIZE ? 2 * size : size);

	copy_segment(table, start, top);
	if (top - start > size)
		copy_segment(table, start + size, top);
}

/*
 * Takes what the worker needs to find the stack pointer. A program's is near the one that the kernel saved
 * when it was last entered. Where the mode is not known either, this takes what both modes would need.
 */
static __always_inline void copy_without_sp(const struct capture_scratch *scratch,
					    const struct guest_settings *guest)
{
	const struct capture_task *task = &scratch->capture.task;
	__u64 table = guest->top_table_gpa, bp = scratch->capture.registers[KVM_REG_BP];
	__u64 saved_sp = read_word(table, task->stack_top - SAVED_REGS_SIZE + SAVED_REGS_SP),
	      start = saved_sp;
	_Bool in_user = (__s64)scratch->capture.ip > 0, in_kernel = (__s64)scratch->capture.ip < 0;

	if (!in_user && task->irq_stack_top)
		copy_from_top(scratch, table, task->irq_stack_top);
	if (!in_user)
		copy_from_top(scratch, table, task->stack_top);
	if (!in_kernel && task->mm && (__s64)saved_sp > 0) {
		start = saved_sp - depth_searched(scratch);
		copy_present_pages(scratch, user_table(guest, task->mm), start, saved_sp);
	}
	copy_user_stack(scratch, guest, task->mm, saved_sp);
	if (!in_kernel && (bp < start || bp >= saved_sp + scratch->segment_size))
		copy_user_stack(scratch, guest, task->mm, bp - CALLER_S_FRAME);
}

__noinline int copy_linux_stacks(void)
{
	struct capture_scratch *scratch = this_scratch();
	const struct guest_settings *guest = this_guest();

	if (!scratch || !guest)
		return 0;
	const struct capture_task *task = &scratch->capture.task;
	__u64 table = guest->top_table_gpa, sp = scratch->capture.registers[KVM_REG_SP];
	__u64 top = task->stack_top, irq_top = task->irq_stack_top;
	if (task->mm && !(scratch->capture.flags & CAPTURE_BRIEF))
		copy_python_frames(scratch, guest, user_table(guest, task->mm));
	if (!(scratch->capture.flags & CAPTURE_HAS_SP)) {
		copy_without_sp(scratch, guest);
		return 0;
	}
	if ((__s64)sp >= 0) {
		copy_user_stacks(scratch, guest, sp, scratch->capture.registers[KVM_REG_BP]);
		return 0;
	}
	if (irq_top - sp <= CAPTURE_SEGMENT_SIZE) {
		copy_segment(table, sp, irq_top);
		sp = read_word(table, irq_top - 8);
	}
	if (top - sp > guest->stack_size) {
		/* An exception's own stack, or the last task's in the middle of a switch. */
		copy_segment(table, sp, NO_ADDRESS);
		sp = lowest_readable(table, top, scratch->segment_size);
	}
	copy_segment(table, sp, top);
	copy_user_stacks(scratch, guest, read_word(table, top - SAVED_REGS_SIZE + SAVED_REGS_SP),
			 read_word(table, top - SAVED_REGS_SIZE + SAVED_REGS_BP));
	return 0;
}
