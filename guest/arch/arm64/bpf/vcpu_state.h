/* A vCPU's registers, as KVM has them at each exit. SP_EL1 is not among them, so a kernel's stack goes by its
 * frame pointer. */
#pragma once

#include "guest/arch/arm64/bpf/paging.h"

static __always_inline __u64 current_mode(struct kvm_vcpu *vcpu)
{
	return BPF_CORE_READ(vcpu, arch.ctxt.regs.pstate) & MODE_MASK;
}

static __always_inline __u32 register_flags(struct kvm_vcpu *vcpu)
{
	return CAPTURE_HAS_IP | (current_mode(vcpu) & (MODE_OWN_SP | MODE_32_BIT) ? 0 : CAPTURE_HAS_SP);
}

/* 32-bit code is not unwound. */
static __always_inline void read_vcpu(struct kvm_vcpu *vcpu, struct capture *out)
{
	if (!(current_mode(vcpu) & MODE_32_BIT))
		bpf_core_read(out->registers, KVM_REGISTERS * sizeof(__u64), &vcpu->arch.ctxt.regs);
	out->ip = out->flags & CAPTURE_HAS_IP ? BPF_CORE_READ(vcpu, arch.ctxt.regs.pc) : 0;
}

static __always_inline void set_address(struct capture *out, __u64 ip)
{
	out->ip = ip;
}
