/*
 * A vCPU's registers, as KVM has them. AMD's are all in memory. Intel's CPUs keep RSP, RIP and CR3 in the
 * VMCS, and KVM's copy of each is that of some earlier exit unless its bit in regs_avail is set.
 */
#pragma once

#include "guest/arch/x86_64/bpf/paging.h"
#include "guest/arch/x86_64/bpf/registers.h"

#define PAGING (1ULL << 31) /* In CR0. */
#define WIDE_ENTRIES (1ULL << 5) /* In CR4: PAE. */
#define LONG_MODE (1ULL << 10) /* In EFER. */
#define FIVE_LEVELS (1ULL << 12) /* In CR4. */

static __always_inline __u32 valid_registers(struct kvm_vcpu *vcpu)
{
	struct kvm_vcpu_arch___6_1 *old = POINTER((__u64)vcpu + bpf_core_field_offset(struct kvm_vcpu, arch));

	if (features.shows_sp)
		return ~0U;
	if (bpf_core_field_exists(old->regs_avail))
		return BPF_CORE_READ(old, regs_avail);
	return BPF_CORE_READ(vcpu, arch.regs_avail[0]);
}

/* CAPTURE_HAS_SP and CAPTURE_HAS_IP, as far as they hold. */
static __always_inline __u32 register_flags(struct kvm_vcpu *vcpu)
{
	__u32 valid = valid_registers(vcpu);

	return (valid >> KVM_REG_SP & 1 ? CAPTURE_HAS_SP : 0) |
	       (valid >> KVM_REG_IP & 1 ? CAPTURE_HAS_IP : 0);
}

static __always_inline void read_vcpu(struct kvm_vcpu *vcpu, struct capture *out)
{
	bpf_core_read(out->registers, KVM_REGISTERS * sizeof(__u64), &vcpu->arch.regs);
	if (bpf_core_field_exists(vcpu->arch.rip))
		out->registers[KVM_REG_IP] = BPF_CORE_READ(vcpu, arch.rip);
	out->ip = out->flags & CAPTURE_HAS_IP ? out->registers[KVM_REG_IP] : 0;
	out->fault_address = BPF_CORE_READ(vcpu, arch.cr2);
	if (!(BPF_CORE_READ(vcpu, arch.efer) & LONG_MODE))
		out->flags |= CAPTURE_NOT_LONG_MODE;
}

static __always_inline void set_address(struct capture *out, __u64 ip)
{
	out->ip = out->registers[KVM_REG_IP] = ip;
}

/* The vCPU's page table. KVM copies CR3 from the VMCB only after the sample. */
static __always_inline __u64 current_table(struct capture_scratch *scratch, struct kvm_vcpu *vcpu)
{
	__u64 cr4 = BPF_CORE_READ(vcpu, arch.cr4), cr3 = BPF_CORE_READ(vcpu, arch.cr3);

	if (!(scratch->capture.flags & CAPTURE_NOT_LONG_MODE))
		scratch->paging.levels = cr4 & FIVE_LEVELS ? 5 : 4;
	else if (BPF_CORE_READ(vcpu, arch.cr0) & PAGING)
		scratch->paging.levels = cr4 & WIDE_ENTRIES ? 3 : 2;
	if (features.has_nested_paging && bpf_core_type_exists(struct vcpu_svm))
		cr3 = BPF_CORE_READ((struct vcpu_svm *)vcpu, vmcb, save.cr3);
	return cr3 & (scratch->paging.levels == 3 ? ~31ULL : FRAME_MASK);
}
