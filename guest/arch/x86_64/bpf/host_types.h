/* The fields of the host kernel's types that the sampler reads. libbpf finds where they really are. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hlist_head {
	void *first;
};

struct task_struct {
	struct hlist_head preempt_notifiers;
	void *perf_event_ctxp;
};

/* Before Linux 6.2 there was a second context, for software events. */
struct task_struct___6_1 { /* NOLINT(bugprone-reserved-identifier): libbpf's spelling of a variant. */
	void *perf_event_ctxp[2];
};

struct trace_event_raw_kvm_exit {
	unsigned long guest_rip;
};

struct perf_sample_data {
	__u64 sample_flags, time;
};

struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
};

struct preempt_notifier {
	void *ops;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct kvm_memory_slot {
	struct rb_node gfn_node[2];
	__u64 base_gfn;
	unsigned long npages, userspace_addr;
};

struct kvm_memslots {
	struct rb_root gfn_tree;
	int node_idx;
};

typedef struct {
	int counter;
} atomic_t;

struct kvm_arch {
	atomic_t assigned_device_count;
};

struct kvm {
	struct kvm_memslots *memslots[1];
	struct kvm_arch arch;
};

struct kvm_vcpu_arch {
	unsigned long regs[17], cr2, cr3, cr4;
	__u64 efer;
	__u8 handling_intr_from_guest;
	_Bool guest_state_protected;
};

struct kvm_vcpu_stat {
	__u64 guest_mode;
};

struct kvm_vcpu {
	struct kvm *kvm;
	struct preempt_notifier preempt_notifier;
	int vcpu_id;
	struct kvm_vcpu_arch arch;
	struct kvm_vcpu_stat stat;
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
