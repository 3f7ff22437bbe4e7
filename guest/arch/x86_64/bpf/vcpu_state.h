/*
 * A vCPU's registers, as KVM has them. AMD's are all in memory. Intel's CPUs keep RSP, RIP and CR3 in the
 * VMCS, and KVM's copy of each is that of some earlier exit unless its bit in regs_avail is set.
 */
#pragma once

#include "guest/arch/x86_64/bpf/guest_memory.h"
#include "guest/arch/x86_64/bpf/registers.h"

#define PAGING (1ULL << 31) /* In CR0. */
#define WIDE_ENTRIES (1ULL << 5) /* In CR4: PAE. */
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

/* A new VM often gets the address of the last, but never the inode of its directory in debugfs. */
static __always_inline struct vcpu_identity identify(struct kvm_vcpu *vcpu)
{
	struct kvm *vm = BPF_CORE_READ(vcpu, kvm);

	return (struct vcpu_identity){ (__u64)vm ^ BPF_CORE_READ(vm, debugfs_dentry, d_inode, i_ino) << 32,
				       BPF_CORE_READ(vcpu, vcpu_id) };
}

/* The vCPU's page table. KVM copies CR3 from the VMCB only after the sample. */
static __always_inline __u64 current_table(struct capture_scratch *scratch, struct kvm_vcpu *vcpu)
{
	__u64 cr4 = BPF_CORE_READ(vcpu, arch.cr4), cr3 = BPF_CORE_READ(vcpu, arch.cr3);

	if (!(scratch->capture.flags & CAPTURE_NOT_LONG_MODE))
		scratch->levels = cr4 & FIVE_LEVELS ? 5 : 4;
	else if (BPF_CORE_READ(vcpu, arch.cr0) & PAGING)
		scratch->levels = cr4 & WIDE_ENTRIES ? 3 : 2;
	if (features.has_nested_paging && bpf_core_type_exists(struct vcpu_svm))
		cr3 = BPF_CORE_READ((struct vcpu_svm *)vcpu, vmcb, save.cr3);
	return cr3 & (scratch->levels == 3 ? ~31ULL : FRAME_MASK);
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
