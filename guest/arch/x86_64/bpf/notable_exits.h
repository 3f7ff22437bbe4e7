/* Tells the exits that a verdict is made from. The numbers are those of Intel's and AMD's manuals. */
#pragma once

#include "guest/arch/x86_64/bpf/exits.h"
#include "guest/arch/x86_64/bpf/vcpu_state.h"

enum {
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

static __always_inline _Bool is_in_hypervisor_s_code(__u64 ip)
{
	struct task_struct *task = POINTER(bpf_get_current_task());

	return ip >= BPF_CORE_READ(task, mm, start_code) && ip < BPF_CORE_READ(task, mm, end_code);
}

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
