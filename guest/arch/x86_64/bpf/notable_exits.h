/* Tells the exits that a verdict is made from. The numbers are those of Intel's and AMD's manuals. */
#pragma once

#include "guest/arch/bpf/bare_guests.h"
#include "guest/arch/x86_64/bpf/vcpu_state.h"

/* KVM loads the guest's FPU state at each KVM_RUN, and puts it away before it returns. */
#define RUN_TRACEPOINT "tracepoint/kvm/kvm_fpu"
#define UCALL_NEEDS_SP 1

enum {
	KVM_EXIT_X86_RDMSR = 29,
	KVM_EXIT_X86_WRMSR = 30,

	ISA_VMX = 1,
	VMX_TRIPLE_FAULT = 2,
	VMX_HALT = 12,
	VMX_PORT = 30,
	SVM_HALT = 0x78,
	SVM_PORT = 0x7b,
	SVM_SHUTDOWN = 0x7f,
	SVM_IDLE_HALT = 0xa6,

	UCALL_PORT = 0x1000,
	/* QEMU's isa-debug-exit, and the statuses with which kvm-unit-tests fail and abort. */
	DEBUG_EXIT_PORT = 0xf4,
	STATUS_FAILED = 1,
	STATUS_ABORTED = 63,
};

/* One of the flags for kinds of exit, or 0. */
static __always_inline __u32 exit_kind(const struct trace_event_raw_kvm_exit *event, struct kvm_vcpu *vcpu)
{
	_Bool is_vmx = event->isa == ISA_VMX;
	__u32 reason = is_vmx ? event->exit_reason & 0xffff : event->exit_reason;

	if (reason == (is_vmx ? VMX_TRIPLE_FAULT : SVM_SHUTDOWN))
		return CAPTURE_TRIPLE_FAULT;
	if (is_vmx ? reason == VMX_HALT : reason == SVM_HALT || reason == SVM_IDLE_HALT)
		return CAPTURE_HALT;
	if (reason != (is_vmx ? VMX_PORT : SVM_PORT))
		return 0;
	__u16 port = event->info1 >> 16;
	if (event->info1 & (is_vmx ? 8 : 1))
		return port == UCALL_PORT && is_in_hypervisor_s_code(event->guest_rip) ? CAPTURE_UCALL : 0;
	__u8 status = BPF_CORE_READ(vcpu, arch.regs[KVM_REG_AX]);
	return port == DEBUG_EXIT_PORT && (status == STATUS_FAILED || status == STATUS_ABORTED)
		       ? CAPTURE_FAILURE_EXIT
		       : 0;
}

static __always_inline __u64 exit_address(const struct trace_event_raw_kvm_exit *event)
{
	return event->guest_rip;
}

static __always_inline void describe_exit(const struct trace_event_raw_kvm_exit *event, struct capture *out)
{
	out->exit = (struct capture_exit){ event->exit_reason, event->isa,   event->intr_info,
					   event->error_code,  event->info1, event->info2 };
}

static __always_inline _Bool is_run_beginning(const void *event)
{
	return ((const struct trace_event_raw_kvm_fpu *)event)->load;
}

/* KVM traces no MSR that it leaves to the hypervisor. */
static __always_inline __u32 pending_msr_access(struct kvm_vcpu *vcpu)
{
	__u32 reason =
		BPF_CORE_READ(vcpu, arch.complete_userspace_io) ? BPF_CORE_READ(vcpu, run, exit_reason) : 0;

	return reason == KVM_EXIT_X86_RDMSR   ? CAPTURE_MSR_READ
	       : reason == KVM_EXIT_X86_WRMSR ? CAPTURE_MSR_WRITE
					      : 0;
}

static __always_inline __u32 pending_msr(struct kvm_vcpu *vcpu)
{
	return BPF_CORE_READ(vcpu, arch.regs[KVM_REG_CX]);
}
