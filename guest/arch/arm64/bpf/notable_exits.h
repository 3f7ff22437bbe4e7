/* Tells the exits that a verdict is made from. The numbers are those of Arm's manual for ESR_EL2. */
#pragma once

#include "guest/arch/arm64/bpf/vcpu_state.h"
#include "guest/arch/bpf/bare_guests.h"

/* No tracepoint marks the start of KVM_RUN. */
#define RUN_TRACEPOINT "tracepoint/kvm/kvm_entry"
#define UCALL_NEEDS_SP 0
#define FAULT_PAGE_MASK 0xffffffffff0ULL /* In HPFAR_EL2, 8 bits too low. */

enum {
	EXIT_BY_TRAP = 2,
	CLASS_WAIT = 0x01,
	CLASS_DATA_ABORT = 0x24,
	WAITS_FOR_EVENT = 1,
	STORES_A_WORD = 1 << 24 | 3 << 22 | 1 << 6, /* It is described, is of 64 bits, and writes. */
};

/* One of the flags for kinds of exit, or 0. A ucall is a store to an address that has no memory. */
static __always_inline __u32 exit_kind(const struct trace_event_raw_kvm_exit *event, struct kvm_vcpu *vcpu)
{
	__u64 syndrome = BPF_CORE_READ(vcpu, arch.fault.esr_el2);

	if (event->ret != EXIT_BY_TRAP)
		return 0;
	if (event->esr_ec == CLASS_WAIT)
		return syndrome & WAITS_FOR_EVENT ? 0 : CAPTURE_HALT;
	if (event->esr_ec != CLASS_DATA_ABORT || (syndrome & STORES_A_WORD) != STORES_A_WORD ||
	    !is_in_hypervisor_s_code(event->vcpu_pc))
		return 0;
	__u64 gpa = (BPF_CORE_READ(vcpu, arch.fault.hpfar_el2) & FAULT_PAGE_MASK) << 8;
	struct kvm_memory_slot *slot = POINTER(find_slot((__u64)BPF_CORE_READ(vcpu, kvm), gpa));
	return slot && gpa >> settings.page_bits >= BPF_CORE_READ(slot, base_gfn) ? 0 : CAPTURE_UCALL;
}

static __always_inline __u64 exit_address(const struct trace_event_raw_kvm_exit *event)
{
	return event->vcpu_pc;
}

static __always_inline void describe_exit(const struct trace_event_raw_kvm_exit *event, struct capture *out)
{
	out->exit = (struct capture_exit){ event->esr_ec, event->ret };
}

static __always_inline _Bool is_run_beginning(const void *event)
{
	return 1;
}

/* KVM leaves no system register to the hypervisor. */
static __always_inline __u32 pending_msr_access(struct kvm_vcpu *vcpu)
{
	return 0;
}

static __always_inline __u32 pending_msr(struct kvm_vcpu *vcpu)
{
	return 0;
}
