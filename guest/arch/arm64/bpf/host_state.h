/*
 * What an arm64 host's own structures say. With VHE a vCPU's system registers stay in the CPU while its
 * thread does, so KVM's copies are those of when the thread last slept or left KVM. Only those that seldom
 * change are of use.
 */
#pragma once

#include "guest/arch/arm64/bpf/registers.h"
#include "guest/arch/bpf/host_types.h"
#include "guest/arch/bpf/maps.h"

#include <linux/perf_event.h>

/* perf calls all samples a guest's while its vCPU is loaded, so those that are need a mark too. */
#define MARKS_EVERY_SAMPLE 1
#define VFIO_DEVICE_NAME 0x6f6966762d6d766bULL /* "kvm-vfio" */
#define SYSTEM_REGISTER(vcpu, name) read_system_register(vcpu, bpf_core_enum_value(enum vcpu_sysreg, name))

enum {
	PF_VCPU = 1,
	MOST_KVM_DEVICES = 8,
	MMU_IS_ON = 1, /* In SCTLR_EL1. */
	XA_INTERNAL = 2,
	MOST_XA_LEVELS = 3,
};

__u64 list_kernel_frames(__u64 fp, __u64 saved_registers);
__u64 list_user_frames(__u64 saved_registers, __u64 count);

static __always_inline __u64 host_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), POINTER(address));
	return word;
}

static __always_inline __u64 read_system_register(struct kvm_vcpu *vcpu, __u64 index)
{
	return host_word((__u64)vcpu + bpf_core_field_offset(vcpu->arch.ctxt.sys_regs) +
			 index * sizeof(__u64));
}

/* A VM's interrupt controllers are among its devices too. */
static __always_inline _Bool has_devices(struct kvm *vm)
{
	__u64 head = (__u64)vm + bpf_core_field_offset(struct kvm, devices), entry = head;

	for (int i = 0; i < MOST_KVM_DEVICES; i++) {
		entry = host_word(entry);
		struct kvm_device *device =
			POINTER(entry - bpf_core_field_offset(struct kvm_device, vm_node));
		if (entry == head || host_word((__u64)BPF_CORE_READ(device, ops, name)) == VFIO_DEVICE_NAME)
			break;
	}
	return entry != head;
}

static __always_inline _Bool may_run_guests(struct kvm_vcpu *vcpu)
{
	return bpf_core_field_exists(vcpu->arch.ctxt.vncr_array) && BPF_CORE_READ(vcpu, arch.ctxt.vncr_array);
}

static __always_inline struct vcpu_paging read_saved_paging(struct kvm *vm)
{
	__u64 entry = (__u64)BPF_CORE_READ(vm, vcpu_array.xa_head);

	for (int i = 0; i < MOST_XA_LEVELS && entry % 4 == XA_INTERNAL; i++)
		entry = host_word(entry - XA_INTERNAL + bpf_core_field_offset(struct xa_node, slots));
	struct kvm_vcpu *vcpu = POINTER(entry);
	if (!vcpu || may_run_guests(vcpu) || !(SYSTEM_REGISTER(vcpu, SCTLR_EL1) & MMU_IS_ON))
		return (struct vcpu_paging){ 0 };
	return (struct vcpu_paging){ SYSTEM_REGISTER(vcpu, TTBR1_EL1), SYSTEM_REGISTER(vcpu, TCR_EL1) };
}

static __always_inline _Bool is_encrypted(struct kvm_vcpu *vcpu)
{
	struct kvm *vm = BPF_CORE_READ(vcpu, kvm);

	return bpf_core_field_exists(vm->arch.pkvm.is_protected) && BPF_CORE_READ(vm, arch.pkvm.is_protected);
}

/* A guest that may have guests of its own runs at EL2, and they at EL1. */
static __always_inline _Bool runs_nested_guest(struct kvm_vcpu *vcpu)
{
	return may_run_guests(vcpu) && (BPF_CORE_READ(vcpu, arch.ctxt.regs.pstate) & MODE_MASK) >> 2 == 1;
}

static __always_inline _Bool is_in_guest(struct kvm_vcpu *vcpu)
{
	return vcpu;
}

/* KVM lets in the interrupt that ended the guest's run before it stops charging time to the guest. */
static __always_inline _Bool has_just_left_guest(struct task_struct *task)
{
	return BPF_CORE_READ(task, flags) & PF_VCPU;
}

static __always_inline __u64 interrupted_address(struct pt_regs *interrupted)
{
	return BPF_CORE_READ(interrupted, pc);
}

struct frame_record {
	__u64 outer, address;
};

/* The kernel's last frame record lies in the thread's saved registers. Returns 0 if the chain does not get
 * there, as from an interrupt. */
__noinline __u64 list_kernel_frames(__u64 fp, __u64 saved_registers)
{
	struct capture_scratch *scratch = this_scratch();
	struct frame_record record = { fp };

	for (__u64 count = 0; scratch && count < MARKED_FRAMES / 2; count++) {
		if (record.outer - saved_registers <= FARTHEST_SAVED_RECORD)
			return count;
		if (bpf_probe_read_kernel(&record, sizeof(record), POINTER(record.outer)))
			break;
		marked_frames(scratch)[count] = record.address | ~features.address_mask;
	}
	return 0;
}

/* Returns the count of all. */
__noinline __u64 list_user_frames(__u64 saved_registers, __u64 count)
{
	struct capture_scratch *scratch = this_scratch();
	struct pt_regs *user = POINTER(saved_registers);
	struct frame_record record = { BPF_CORE_READ(user, regs[KVM_REG_FP]) };

	if (!scratch || !count)
		return 0;
	__u64 *frames = marked_frames(scratch) + count % (MARKED_FRAMES / 2), added = 0;
	frames[added++] = PERF_CONTEXT_USER;
	frames[added++] = BPF_CORE_READ(user, pc);
	while (added < MARKED_FRAMES / 2 &&
	       !bpf_probe_read_user(&record, sizeof(record), POINTER(record.outer)) && record.address)
		frames[added++] = record.address & features.address_mask;
	return count + added;
}

/* The call chain that perf leaves out, after its first address. Returns its length, or 0. */
static __always_inline __u64 list_host_frames(struct pt_regs *interrupted)
{
	__u64 pointer = bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 saved = host_word((__u64)&pointer); /* The verifier allows no arithmetic on the first. */

	return list_user_frames(saved,
				list_kernel_frames(BPF_CORE_READ(interrupted, regs[KVM_REG_FP]), saved));
}

static __always_inline void read_host_thread(struct task_struct *task, struct capture *out)
{
	struct pt_regs *saved = POINTER(bpf_task_pt_regs(task));

	bpf_probe_read_kernel(out->registers, KVM_REGISTERS * sizeof(__u64), saved);
	out->ip = BPF_CORE_READ(saved, pc);
	out->task.thread_pointer = BPF_CORE_READ(task, thread.uw.tp_value);
}
