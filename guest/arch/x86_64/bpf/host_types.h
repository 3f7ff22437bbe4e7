/* The fields of the host kernel's types that the sampler reads. libbpf finds where they really are. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hlist_head {
	void *first;
};

struct list_head {
	struct list_head *next;
};

struct mm_struct {
	unsigned long start_code, end_code, start_stack, exec_vm;
};

struct thread_struct {
	unsigned long fsbase;
};

struct task_struct {
	int tgid, exit_code;
	void *stack;
	struct mm_struct *mm;
	struct hlist_head preempt_notifiers;
	void *perf_event_ctxp;
	struct thread_struct thread;
};

/* Before Linux 6.2 there was a second context, for software events. */
struct task_struct___6_1 { /* NOLINT(bugprone-reserved-identifier): libbpf's spelling of a variant. */
	void *perf_event_ctxp[2];
};

struct super_block {
	unsigned long s_magic;
};

struct qstr {
	const unsigned char *name;
};

struct inode {
	unsigned long i_ino;
};

struct dentry {
	struct inode *d_inode;
	struct qstr d_name;
	struct super_block *d_sb;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	void *private_data;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task_file { /* NOLINT(bugprone-reserved-identifier) */
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct file *file;
};

struct trace_event_raw_kvm_exit {
	unsigned long guest_rip;
	__u32 exit_reason, isa, intr_info, error_code;
	__u64 info1, info2;
};

struct trace_event_raw_kvm_fpu {
	__u32 load;
};

struct perf_sample_data {
	__u64 sample_flags, time;
};

struct pt_regs {
	unsigned long ip, sp;
};

struct bpf_perf_event_data_kern {
	struct pt_regs *regs;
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
	__u32 flags;
};

struct kvm_memslots {
	struct rb_root gfn_tree;
	int node_idx;
};

typedef struct {
	int counter;
} atomic_t;

struct kvm_arch {
	atomic_t assigned_device_count; /* Until Linux 6.16. */
	unsigned long nr_possible_bypass_irqs; /* From 6.17. */
};

struct kvm {
	void *mm;
	struct kvm_memslots *memslots[1];
	struct list_head devices;
	struct dentry *debugfs_dentry;
	struct kvm_arch arch;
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

struct kvm_run {
	__u32 exit_reason;
};

struct kvm_vcpu {
	struct kvm_run *run;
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
