/*
 * Reads a guest's memory by its own addresses, through its page tables and KVM's memory slots. A read of the
 * hypervisor's memory fails on an absent page, and never faults it in.
 *
 * The functions that are not static are verified once each, where inlining them would pass the verifier's
 * limit.
 */
#pragma once

#include "guest/arch/x86_64/bpf/host_types.h"
#include "guest/arch/x86_64/bpf/maps.h"

#include <bpf/bpf_core_read.h>

#define FRAME_MASK 0x000ffffffffff000ULL
#define NO_ADDRESS (~0ULL)
#define POINTER(address) ((void *)(address)) /* NOLINT(performance-no-int-to-ptr) */

enum {
	PRESENT = 1,
	LARGE = 0x80,
	MAX_SLOT_TREE_DEPTH = 32,
};

__u64 find_slot(__u64 gpa);
__u64 gpa_to_hva(__u64 gpa);
__u64 read_physical(__u64 gpa);
__u64 gva_to_gpa(__u64 table, __u64 gva);
__u64 read_word(__u64 table, __u64 gva);
int copy_page(__u64 table, __u64 gva, __u64 size);
int copy_segment(__u64 table, __u64 start, __u64 end);

/* A slot of a VM with a passed-through device may be the device's registers, where a read has effects. */
static __always_inline _Bool is_ordinary_memory(struct kvm *vm, __u64 hva, __u64 size)
{
	struct guest_settings *guest = this_guest();

	if (bpf_core_field_exists(vm->arch.assigned_device_count) &&
	    !BPF_CORE_READ(vm, arch.assigned_device_count.counter))
		return 1;
	for (int i = 0; guest && i < CAPTURE_RAM_RANGES; i++) {
		if (hva >= guest->ranges[i].start && hva + size <= guest->ranges[i].end)
			return 1;
	}
	return 0;
}

/* The address of the struct kvm_memory_slot that holds @gpa, or 0. */
__noinline __u64 find_slot(__u64 gpa)
{
	struct capture_scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	struct kvm *vm = POINTER(scratch->vm);
	struct kvm_memslots *slots = BPF_CORE_READ(vm, memslots[0]);
	struct rb_node *node = BPF_CORE_READ(slots, gfn_tree.rb_node);
	__u64 node_offset = bpf_core_field_offset(struct kvm_memory_slot, gfn_node) +
			    (BPF_CORE_READ(slots, node_idx) & 1) * (__u64)bpf_core_type_size(struct rb_node);
	for (int depth = 0; node && depth < MAX_SLOT_TREE_DEPTH; depth++) {
		struct kvm_memory_slot *slot = POINTER((__u64)node - node_offset);
		__u64 first = BPF_CORE_READ(slot, base_gfn);
		if (gpa / CAPTURE_PAGE - first < BPF_CORE_READ(slot, npages))
			return (__u64)slot;
		node = gpa / CAPTURE_PAGE < first ? BPF_CORE_READ(node, rb_left)
						  : BPF_CORE_READ(node, rb_right);
	}
	return 0;
}

/* 0 outside RAM. */
__noinline __u64 gpa_to_hva(__u64 gpa)
{
	struct capture_scratch *scratch = this_scratch();

	if (!scratch || gpa == NO_ADDRESS)
		return 0;
	for (int i = 0; i < CAPTURE_SLOTS; i++) {
		struct capture_slot *known = &scratch->capture.slots[i];
		if (gpa - known->gpa < known->size)
			return known->hva + (gpa - known->gpa);
	}
	struct kvm_memory_slot *slot = POINTER(find_slot(gpa));
	if (!slot)
		return 0;
	struct capture_slot found = { BPF_CORE_READ(slot, base_gfn) * CAPTURE_PAGE,
				      BPF_CORE_READ(slot, userspace_addr),
				      BPF_CORE_READ(slot, npages) * CAPTURE_PAGE };
	if (gpa - found.gpa >= found.size || !is_ordinary_memory(POINTER(scratch->vm), found.hva, found.size))
		return 0;
	scratch->capture.slots[scratch->next_slot++ % CAPTURE_SLOTS] = found;
	return found.hva + (gpa - found.gpa);
}

/* A read that fails gives 0, and is counted in the scratch buffer. */
static __always_inline __u64 read_counting_failures(struct capture_scratch *scratch, __u64 gpa)
{
	__u64 hva = gpa_to_hva(gpa), word = 0;

	/* An unaligned word must not run past the end of its slot, into the hypervisor's own memory. */
	if (gpa % CAPTURE_PAGE > CAPTURE_PAGE - sizeof(word) &&
	    gpa_to_hva(gpa + sizeof(word) - 1) != hva + sizeof(word) - 1)
		hva = 0;
	if (!hva || bpf_probe_read_user(&word, sizeof(word), POINTER(hva)))
		scratch->failed_reads++;
	return word;
}

/* gva_to_gpa() cannot call this function: the verifier allows calls only eight deep. */
__noinline __u64 read_physical(__u64 gpa)
{
	struct capture_scratch *scratch = this_scratch();

	return scratch ? read_counting_failures(scratch, gpa) : 0;
}

__noinline __u64 gva_to_gpa(__u64 table, __u64 gva)
{
	struct capture_scratch *scratch = this_scratch();

	if (!scratch)
		return NO_ADDRESS;
	if (table == scratch->last_table && gva - scratch->last_gva < scratch->last_size)
		return scratch->last_gpa + (gva - scratch->last_gva);
	__u64 frame = table;
	for (int shift = 48; shift >= 12; shift -= 9) {
		if (shift == 48 && scratch->levels < 5)
			continue;
		__u64 entry = read_counting_failures(scratch, frame + (gva >> shift & 511) * 8),
		      within = (1ULL << shift) - 1;
		if (!(entry & PRESENT))
			break;
		frame = entry & FRAME_MASK;
		if (shift == 12 || entry & LARGE) {
			scratch->last_table = table;
			scratch->last_gva = gva & ~within;
			scratch->last_gpa = frame & ~within;
			scratch->last_size = within + 1;
			return scratch->last_gpa + (gva & within);
		}
	}
	return NO_ADDRESS;
}

/* 0 where it cannot be read. */
__noinline __u64 read_word(__u64 table, __u64 gva)
{
	return gva % CAPTURE_PAGE > CAPTURE_PAGE - 8 ? 0 : read_physical(gva_to_gpa(table, gva));
}

/* Appends @size bytes of one page to the capture. Returns whether it could. */
__noinline int copy_page(__u64 table, __u64 gva, __u64 size)
{
	struct capture_scratch *scratch = this_scratch();
	__u64 hva = gpa_to_hva(gva_to_gpa(table, gva));

	if (!scratch || !hva)
		return 0;
	__u64 used = scratch->capture.size;
	if (used > CAPTURE_SEGMENTS * (__u64)CAPTURE_SEGMENT_SIZE || size > CAPTURE_PAGE ||
	    bpf_probe_read_user(scratch->bytes + used, size, POINTER(hva)))
		return 0;
	scratch->capture.size += size;
	return 1;
}

/* Copies from @start towards @end, as far as memory is there and a segment reaches. */
__noinline int copy_segment(__u64 table, __u64 start, __u64 end)
{
	struct capture_scratch *scratch = this_scratch();
	__u64 at = start;

	if (!scratch || end <= start)
		return 0;
	if (end - start > scratch->segment_size)
		end = start + scratch->segment_size;
	for (int page = 0; page <= CAPTURE_SEGMENT_SIZE / CAPTURE_PAGE && at < end; page++) {
		__u64 next = (at | (CAPTURE_PAGE - 1)) + 1;
		next = next < end ? next : end;
		if (!copy_page(table, at, next - at))
			break;
		at = next;
	}
	if (at > start)
		scratch->capture.segments[scratch->capture.segment_count++ % CAPTURE_SEGMENTS] =
			(struct capture_segment){ start, at - start };
	return at > start;
}
