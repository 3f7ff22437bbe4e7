/* What an x86-64 host's own structures say. */
#pragma once

#include "guest/arch/bpf/host_types.h"
#include "guest/arch/bpf/maps.h"
#include "guest/arch/x86_64/bpf/registers.h"

#define MARKS_EVERY_SAMPLE 0

/* Every hypervisor tells KVM of the devices that it passes through, or lets them send interrupts. */
static __always_inline _Bool has_devices(struct kvm *vm)
{
	return (__u64)BPF_CORE_READ(vm, devices.next) !=
		       (__u64)vm + bpf_core_field_offset(struct kvm, devices) ||
	       (bpf_core_field_exists(vm->arch.assigned_device_count) &&
		BPF_CORE_READ(vm, arch.assigned_device_count.counter)) ||
	       (bpf_core_field_exists(vm->arch.nr_possible_bypass_irqs) &&
		BPF_CORE_READ(vm, arch.nr_possible_bypass_irqs));
}

/* A guest's kernel is found without it. */
static __always_inline struct vcpu_paging read_saved_paging(struct kvm *vm)
{
	return (struct vcpu_paging){ 0 };
}

static __always_inline _Bool is_encrypted(struct kvm_vcpu *vcpu)
{
	return BPF_CORE_READ(vcpu, arch.guest_state_protected);
}

static __always_inline _Bool runs_nested_guest(struct kvm_vcpu *vcpu)
{
	return BPF_CORE_READ(vcpu, stat.guest_mode);
}

/* Whether perf calls a sample the guest's. */
static __always_inline _Bool is_in_guest(struct kvm_vcpu *vcpu)
{
	return vcpu && BPF_CORE_READ(vcpu, arch.handling_intr_from_guest);
}

/* Whether the thread's own code was waiting for the interrupt that ended the guest's run. */
static __always_inline _Bool has_just_left_guest(struct task_struct *task)
{
	return 1;
}

static __always_inline __u64 interrupted_address(struct pt_regs *interrupted)
{
	return BPF_CORE_READ(interrupted, ip);
}

/* The host's stack needs ORC. */
static __always_inline __u64 list_host_frames(struct pt_regs *interrupted)
{
	return 0;
}

static __always_inline void read_host_thread(struct task_struct *task, struct capture *out)
{
	/* The word of struct pt_regs for each of KVM's registers. */
	static const __u8 words[KVM_REGISTERS] = { 10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0, 16 };
	__u64 saved = bpf_task_pt_regs(task);

#pragma unroll
	for (int i = 0; i < KVM_REGISTERS; i++)
		bpf_probe_read_kernel(&out->registers[i], sizeof(saved),
				      POINTER(saved + words[i] * sizeof(saved)));
	out->ip = out->registers[KVM_REG_IP];
	out->task.thread_pointer = BPF_CORE_READ(task, thread.fsbase);
}
