/* The fields of the host kernel's types that the sampler reads. libbpf finds where they really are. */
#pragma once

#include "guest/arch/bpf/arch.h"

#include ARCH_PART(host_types.h)

#define POINTER(address) ((void *)(address)) /* NOLINT(performance-no-int-to-ptr) */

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

struct task_struct {
	int tgid, exit_code;
	unsigned flags;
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

struct perf_sample_data {
	__u64 sample_flags, time;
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

struct kvm_device_ops {
	const char *name;
};

struct kvm_device {
	const struct kvm_device_ops *ops;
	struct list_head vm_node;
};

struct xarray {
	void *xa_head;
};

struct xa_node {
	void *slots[1];
};

struct kvm {
	struct xarray vcpu_array;
	void *mm;
	struct kvm_memslots *memslots[1];
	struct list_head devices;
	struct dentry *debugfs_dentry;
	struct kvm_arch arch;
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

#pragma clang attribute pop
