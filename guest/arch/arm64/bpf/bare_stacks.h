/* Copies the code, the stack and the ucall of a guest that is not known as Linux. */
#pragma once

#include "guest/arch/arm64/bpf/vcpu_state.h"
#include "guest/arch/bpf/bare_guests.h"

enum {
	VECTOR_TABLE_SIZE = 0x800,
	OWN_LEVEL_S_VECTOR = 0x200, /* For the synchronous exceptions of the level that handles them. */
};

int copy_bare_stack(__u64 vcpu_address);

/* What the store that has trapped was to write. Register 31 is zero there. */
static __always_inline __u64 stored_value(struct kvm_vcpu *vcpu, const struct capture *capture)
{
	__u64 number = BPF_CORE_READ(vcpu, arch.fault.esr_el2) >> 16 & 31;

	return number == KVM_REG_SP ? 0 : capture->registers[number];
}

/* A test program keeps its page table, so KVM's copy of the registers serves. */
__noinline int copy_bare_stack(__u64 vcpu_address)
{
	struct capture_scratch *scratch = this_scratch();
	struct kvm_vcpu *vcpu = POINTER(vcpu_address);

	if (!scratch || (__s64)scratch->capture.ip < 0)
		return 0;
	struct capture *out = &scratch->capture;
	__u64 table = table_address(SYSTEM_REGISTER(vcpu, TTBR0_EL1));
	if (SYSTEM_REGISTER(vcpu, SCTLR_EL1) & MMU_IS_ON)
		scratch->paging = low_half_shape(SYSTEM_REGISTER(vcpu, TCR_EL1));
	if (out->registers[KVM_REG_FP])
		copy_segment(table, out->registers[KVM_REG_FP], NO_ADDRESS);
	copy_code(out, table, out->ip);
	if (!(out->flags & CAPTURE_HAS_CODE) && out->ip % VECTOR_TABLE_SIZE == OWN_LEVEL_S_VECTOR)
		out->flags |= CAPTURE_EXCEPTION_LOOP;
	if (out->flags & CAPTURE_UCALL)
		copy_ucall(scratch, table, stored_value(vcpu, out));
	return 0;
}
