/* Finds a Linux guest's current task, and copies its stacks. */
#pragma once

#include "guest/arch/bpf/tasks.h"
#include "guest/arch/x86_64/bpf/vcpu_state.h"

int read_task(__u32 apic_id);
int copy_linux_stacks(void);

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
	scratch->paging = guest->paging;
	scratch->failed_reads = 0;
	if (!area || linux_word(guest, *area + at->this_cpu_off) != *area)
		return 0;
	if (at->hardirq_stack_inuse && linux_word(guest, *area + at->hardirq_stack_inuse) & 0xff)
		out->irq_stack_top = linux_word(guest, *area + at->hardirq_stack_ptr) + 8;
	else if (at->irq_count && (__s32)linux_word(guest, *area + at->irq_count) >= 0)
		out->irq_stack_top = linux_word(guest, *area + at->hardirq_stack_ptr);
	return describe_task(scratch, guest, linux_word(guest, *area + at->current_task));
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

/*
 * For a Linux guest whose tasks cannot be found. A guard page ends each of its stacks, and the last word of
 * the stack for interrupts leads to the task's.
 */
static __always_inline void copy_kernel_stack(struct capture_scratch *scratch, struct kvm_vcpu *vcpu,
					      const struct guest_settings *guest)
{
	__u64 table = current_table(scratch, vcpu), sp = scratch->capture.registers[KVM_REG_SP];

	if (!(scratch->capture.flags & CAPTURE_HAS_SP)) {
		table = guest->top_table_gpa;
		sp = lowest_readable(table, scratch->capture.registers[KVM_REG_BP] & ~7ULL, CALLER_S_FRAME);
	}
	if ((__s64)sp >= 0 || !copy_segment(table, sp, NO_ADDRESS))
		return;
	sp = read_word(table, sp + scratch->capture.size - 8);
	if ((__s64)sp < 0)
		copy_segment(table, sp, NO_ADDRESS);
}

static __always_inline void copy_linux_guest(struct capture_scratch *scratch, struct kvm_vcpu *vcpu,
					     const struct guest_settings *guest)
{
	_Bool has_stack = !(scratch->capture.flags & (CAPTURE_NESTED | CAPTURE_NOT_LONG_MODE));

	if (!guest->has_tasks && has_stack)
		copy_kernel_stack(scratch, vcpu, guest);
	else if (guest->has_tasks && read_task(BPF_CORE_READ(vcpu, vcpu_id)) && has_stack)
		copy_linux_stacks();
}
