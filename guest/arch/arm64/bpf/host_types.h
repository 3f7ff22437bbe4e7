/* See guest/arch/bpf/host_types.h. */
#pragma once

#include <linux/types.h>

/* Indexes of a vCPU's sys_regs. libbpf finds their values. */
enum vcpu_sysreg {
	SCTLR_EL1,
	TCR_EL1,
	TTBR0_EL1,
	TTBR1_EL1,
	TPIDR_EL1,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};

struct trace_event_raw_kvm_exit {
	int ret;
	unsigned esr_ec;
	unsigned long vcpu_pc;
};

struct pt_regs {
	__u64 regs[31], sp, pc;
};

struct user_pt_regs {
	__u64 regs[31], sp, pc, pstate;
};

struct kvm_protected_vm {
	_Bool is_protected;
};

struct kvm_arch {
	struct kvm_protected_vm pkvm;
};

struct kvm_cpu_context {
	struct user_pt_regs regs;
	__u64 sys_regs[1];
	__u64 *vncr_array; /* From Linux 6.8, in a vCPU that may run guests of its own. */
};

struct kvm_vcpu_fault_info {
	__u64 esr_el2, hpfar_el2;
};

struct kvm_vcpu_arch {
	struct kvm_cpu_context ctxt;
	struct kvm_vcpu_fault_info fault;
};

struct kvm_vcpu_stat {
	__u64 exits;
};

#pragma clang attribute pop
