/*
 * A vCPU's registers, as KVM has them. AMD's are all in memory. Intel's CPUs keep RSP, RIP and CR3 in the
 * VMCS, and KVM's copy of each is that of some earlier exit unless its bit in regs_avail is set.
 */
#pragma once

#include "guest/arch/x86_64/bpf/guest_memory.h"
#include "guest/arch/x86_64/bpf/registers.h"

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

static __always_inline void read_registers(struct kvm_vcpu *vcpu, __u64 *registers)
{
	bpf_core_read(registers, KVM_REGISTERS * sizeof(__u64), &vcpu->arch.regs);
	if (bpf_core_field_exists(vcpu->arch.rip))
		registers[KVM_REG_IP] = BPF_CORE_READ(vcpu, arch.rip);
}

/* The vCPU's page table. KVM copies CR3 from the VMCB only after the sample. */
static __always_inline __u64 current_table(struct capture_scratch *scratch, struct kvm_vcpu *vcpu)
{
	scratch->levels = BPF_CORE_READ(vcpu, arch.cr4) & FIVE_LEVELS ? 5 : 4;
	if (features.has_nested_paging && bpf_core_type_exists(struct vcpu_svm))
		return BPF_CORE_READ((struct vcpu_svm *)vcpu, vmcb, save.cr3) & FRAME_MASK;
	return BPF_CORE_READ(vcpu, arch.cr3) & FRAME_MASK;
}

/*
 * For a guest that is not known as Linux. Stale registers serve too: a test program keeps its page table and
 * its stack, and its worker proves what it finds there.
 */
static __always_inline void copy_bare_stack(struct capture_scratch *scratch, struct kvm_vcpu *vcpu)
{
	struct capture *out = &scratch->capture;
	__u64 table = current_table(scratch, vcpu), sp = out->registers[KVM_REG_SP];

	if (!(out->flags & CAPTURE_HAS_SP))
		copy_segment(table, lowest_readable(table, sp, depth_searched(scratch)), sp);
	copy_segment(table, sp, NO_ADDRESS);
	out->code_address = out->registers[KVM_REG_IP] & ~(__u64)(CAPTURE_CODE_SIZE - 1);
	__u64 hva = gpa_to_hva(gva_to_gpa(table, out->code_address));
	if (hva && !bpf_probe_read_user(out->code, CAPTURE_CODE_SIZE, POINTER(hva)))
		out->flags |= CAPTURE_HAS_CODE;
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
