/* Walks a VM's memory slots. No lock is held, so a slot that is changing may be missed or torn. */
#pragma once

#include "guest/arch/bpf/host_types.h"
#include "guest/arch/bpf/maps.h"

#include ARCH_PART(host_state.h)

#include <linux/magic.h>

#define VM_FILE_NAME 0x6d762d6d766bULL /* "kvm-vm" */

enum {
	MAX_SLOT_TREE_DEPTH = 32
};

__u64 find_slot(__u64 vm_address, __u64 gpa);
int list_slots(struct bpf_iter__task_file *context);

/* The address of the first struct kvm_memory_slot that ends above @gpa, or 0. */
__noinline __u64 find_slot(__u64 vm_address, __u64 gpa)
{
	struct kvm *vm = POINTER(vm_address);
	struct kvm_memslots *slots = BPF_CORE_READ(vm, memslots[0]);
	struct rb_node *node = BPF_CORE_READ(slots, gfn_tree.rb_node);
	__u64 node_offset = bpf_core_field_offset(struct kvm_memory_slot, gfn_node) +
			    (BPF_CORE_READ(slots, node_idx) & 1) * (__u64)bpf_core_type_size(struct rb_node);
	__u64 found = 0;

	for (int depth = 0; node && depth < MAX_SLOT_TREE_DEPTH; depth++) {
		struct kvm_memory_slot *slot = POINTER((__u64)node - node_offset);
		if (gpa >> settings.page_bits < BPF_CORE_READ(slot, base_gfn) + BPF_CORE_READ(slot, npages)) {
			found = (__u64)slot;
			node = BPF_CORE_READ(node, rb_left);
		} else {
			node = BPF_CORE_READ(node, rb_right);
		}
	}
	return found;
}

/* Its size is 0 if @address is. */
static __always_inline void read_slot(__u64 address, __u32 pid, struct memory_slot *ret)
{
	struct kvm_memory_slot *slot = POINTER(address);

	ret->gpa = BPF_CORE_READ(slot, base_gfn) << settings.page_bits;
	ret->hva = BPF_CORE_READ(slot, userspace_addr);
	ret->size = BPF_CORE_READ(slot, npages) << settings.page_bits;
	ret->flags = BPF_CORE_READ(slot, flags);
	ret->pid = pid;
}

/* Gives the slots of each VM that a process has made, by ascending address; then one of size 0, and a struct
 * vcpu_paging. */
SEC("iter/task_file")
int list_slots(struct bpf_iter__task_file *context)
{
	struct task_struct *task = context->task;
	struct file *file = context->file;
	struct memory_slot slot = { 0 };
	__u64 name = 0;

	if (!task || !file || BPF_CORE_READ(file, f_path.dentry, d_sb, s_magic) != ANON_INODE_FS_MAGIC)
		return 0;
	struct kvm *vm = BPF_CORE_READ(file, private_data);
	bpf_probe_read_kernel_str(&name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	if (name != VM_FILE_NAME || BPF_CORE_READ(vm, mm) != BPF_CORE_READ(task, mm))
		return 0;
	for (int i = 0; i <= MOST_LISTED_SLOTS; i++) {
		read_slot(i < MOST_LISTED_SLOTS ? find_slot((__u64)vm, slot.gpa + slot.size) : 0,
			  BPF_CORE_READ(task, tgid), &slot);
		bpf_seq_write(context->meta->seq, &slot, sizeof(slot));
		if (!slot.size)
			break;
	}
	struct vcpu_paging paging = read_saved_paging(vm);
	bpf_seq_write(context->meta->seq, &paging, sizeof(paging));
	return 0;
}
