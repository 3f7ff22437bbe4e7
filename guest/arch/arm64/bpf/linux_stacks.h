/* Finds a Linux guest's current task, and copies its stacks. */
#pragma once

#include "guest/arch/arm64/bpf/vcpu_state.h"
#include "guest/arch/bpf/tasks.h"

enum {
	MOST_INTERRUPT_FRAMES = 128
};

int read_task(__u64 cpu_area);
__u64 find_next_stack(__u64 fp);
int copy_linux_stacks(void);

/*
 * The kernel keeps its current task in SP_EL0, and for the time in programs in a per-CPU variable. TPIDR_EL1
 * leads to that, unless the CPU has started since KVM saved it: so the task must say that it runs there.
 */
__noinline int read_task(__u64 cpu_area)
{
	struct capture_scratch *scratch = this_scratch();
	const struct guest_settings *guest = this_guest();

	if (!scratch || !guest)
		return 0;
	__u64 task = scratch->capture.registers[KVM_REG_SP];
	_Bool is_in_register = (__s64)task < 0 && (__s64)scratch->capture.ip < 0;
	scratch->failed_reads = 0;
	if (!is_in_register)
		task = linux_word(guest, cpu_area + guest->offsets.current_task);
	struct vcpu_key key = { scratch->capture.pid, linux_word(guest, task + guest->offsets.task_cpu) };
	const __u64 *area = bpf_map_lookup_elem(&cpu_areas, &key);
	return area && (is_in_register || *area == cpu_area) && describe_task(scratch, guest, task);
}

/* Where the records lead out of the stack that @fp points into, which is from an interrupt's to the task's.
 * Or 0. */
__noinline __u64 find_next_stack(__u64 fp)
{
	const struct guest_settings *guest = this_guest();

	if (!guest)
		return 0;
	__u64 table = guest->top_table_gpa, size = guest->stack_size, bottom = fp & -size;
	for (int i = 0; i < MOST_INTERRUPT_FRAMES && fp - bottom < size; i++) {
		__u64 outer = read_word(table, fp);
		/* From Linux 6.13 an exception's record is empty, and only its saved registers lead on. */
		fp = outer ? outer
			   : read_word(table,
				       fp - guest->offsets.saved_regs_record + KVM_REG_FP * sizeof(fp));
	}
	return fp - bottom < size ? 0 : fp;
}

/* Stacks are aligned to their size. The record at @fp may belong to saved registers. Returns the stack's top,
 * or 0. */
static __always_inline __u64 copy_frames(const struct guest_settings *guest, __u64 fp)
{
	__u64 size = guest->stack_size, bottom = fp & -size;

	if ((__s64)fp >= 0)
		return 0;
	copy_segment(guest->top_table_gpa,
		     fp - bottom < FARTHEST_SAVED_RECORD ? bottom : fp - FARTHEST_SAVED_RECORD,
		     bottom + size);
	return bottom + size;
}

__noinline int copy_linux_stacks(void)
{
	struct capture_scratch *scratch = this_scratch();
	const struct guest_settings *guest = this_guest();

	if (!scratch || !guest)
		return 0;
	const struct capture *capture = &scratch->capture;
	__u64 sp = capture->registers[KVM_REG_SP], fp = capture->registers[KVM_REG_FP];
	if (capture->task.mm && !(capture->flags & CAPTURE_BRIEF))
		copy_python_frames(scratch, guest, user_table(guest, capture->task.mm));
	if ((__s64)capture->ip < 0) {
		__u64 table = guest->top_table_gpa,
		      saved = capture->task.stack_top - guest->offsets.sizeof_saved_regs;
		__u64 top = copy_frames(guest, fp);
		if (top && top != capture->task.stack_top)
			top = copy_frames(guest, find_next_stack(fp));
		/* The code that enters and leaves the kernel runs with the program's frame pointer, or none.
		 */
		if (top != capture->task.stack_top && capture->task.mm)
			copy_segment(table, saved, capture->task.stack_top);
		sp = read_word(table, saved + KVM_REG_SP * sizeof(sp));
		fp = read_word(table, saved + KVM_REG_FP * sizeof(fp));
	}
	copy_user_stacks(scratch, guest, sp, fp);
	return 0;
}

static __always_inline void copy_linux_guest(struct capture_scratch *scratch, struct kvm_vcpu *vcpu,
					     const struct guest_settings *guest)
{
	scratch->paging = guest->paging;
	if (!guest->has_tasks || read_task(SYSTEM_REGISTER(vcpu, TPIDR_EL1)))
		copy_linux_stacks();
}
