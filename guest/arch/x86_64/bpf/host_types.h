/* See guest/arch/bpf/host_types.h. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
	unsigned long fsbase;
};

struct trace_event_raw_kvm_exit {
	unsigned long guest_rip;
	__u32 exit_reason, isa, intr_info, error_code;
	__u64 info1, info2;
};

struct trace_event_raw_kvm_fpu {
	__u32 load;
};

struct pt_regs {
	unsigned long ip, sp;
};

typedef struct {
	int counter;
} atomic_t;

struct kvm_arch {
	atomic_t assigned_device_count; /* Until Linux 6.16. */
	unsigned long nr_possible_bypass_irqs; /* From 6.17. */
};

struct kvm_vcpu_arch {
	unsigned long regs[16], cr0, cr2, cr3, cr4;
	unsigned long rip; /* From Linux 7.2. Before, it followed the other registers in their array. */
	unsigned long regs_avail[1];
	__u64 efer;
	void *complete_userspace_io;
	__u8 handling_intr_from_guest;
	_Bool guest_state_protected;
};

/* Before Linux 7.2. */
struct kvm_vcpu_arch___6_1 { /* NOLINT(bugprone-reserved-identifier) */
	__u32 regs_avail;
};

struct kvm_vcpu_stat {
	__u64 guest_mode;
};

struct vmcb_save_area {
	__u64 cr3, cr4;
};

struct vmcb {
	struct vmcb_save_area save;
};

struct vcpu_svm {
	struct vmcb *vmcb;
};

#pragma clang attribute pop
