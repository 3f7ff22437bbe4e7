/*
 * Reads a guest's memory by its own addresses, through its page tables and KVM's memory slots. A read of the
 * hypervisor's memory fails on an absent page, and never faults it in.
 *
 * The functions that are not static are verified once each, where inlining them would pass the verifier's
 * limit.
 */
#pragma once

#include "guest/arch/bpf/maps.h"
#include "guest/arch/bpf/memory_slots.h"

#define NO_ADDRESS (~0ULL)

__u64 gpa_to_hva(__u64 gpa);
__u64 read_physical(__u64 gpa);
__u64 gva_to_gpa(__u64 table, __u64 gva); /* See the architecture's paging.h. */
__u64 read_word(__u64 table, __u64 gva);
int copy_page(__u64 table, __u64 gva, __u64 size);
int copy_segment(__u64 table, __u64 start, __u64 end);
__u64 lowest_readable(__u64 table, __u64 top, __u64 size);

/*
 * A slot may be a device's registers, where a read has effects. One that is too new for the recorder to have
 * seen it is read only in a VM with no device.
 */
static __always_inline _Bool is_ordinary_memory(struct kvm *vm, const struct memory_slot *slot)
{
	const __u32 *verdict = bpf_map_lookup_elem(&slot_verdicts, slot);

	return verdict ? *verdict : !has_devices(vm);
}

/* 0 outside RAM. */
__noinline __u64 gpa_to_hva(__u64 gpa)
{
	struct capture_scratch *scratch = this_scratch();

	if (!scratch || gpa == NO_ADDRESS)
		return 0;
	for (int i = 0; i < CAPTURE_SLOTS; i++) {
		const struct memory_slot *known = &scratch->slots[i];
		if (gpa - known->gpa < known->size)
			return known->hva + (gpa - known->gpa);
	}
	struct memory_slot *found = &scratch->found_slot;
	read_slot(find_slot(scratch->vm, gpa), scratch->capture.pid, found);
	found->flags = 0;
	if (gpa - found->gpa >= found->size || !is_ordinary_memory(POINTER(scratch->vm), found))
		return 0;
	scratch->slots[scratch->next_slot++ % CAPTURE_SLOTS] = *found;
	return found->hva + (gpa - found->gpa);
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

/* Remembers a page of @size bytes for the next translation. Returns the gpa. */
static __always_inline __u64 note_translation(struct capture_scratch *scratch, __u64 table, __u64 gva,
					      __u64 frame, __u64 size)
{
	scratch->last_table = table;
	scratch->last_gva = gva & -size;
	scratch->last_gpa = frame & -size;
	scratch->last_size = size;
	return scratch->last_gpa + (gva & (size - 1));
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
	if (used > CAPTURE_BYTES || size > CAPTURE_PAGE ||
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

	if (!scratch || end <= start || scratch->capture.segment_count >= CAPTURE_SEGMENTS)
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

/* As copy_segment(), but it goes on past absent pages: a large buffer in a frame may never have been touched.
 */
static __always_inline void copy_present_pages(const struct capture_scratch *scratch, __u64 table,
					       __u64 start, __u64 end)
{
	if (end - start > scratch->segment_size)
		end = start + scratch->segment_size;
#pragma unroll
	for (int piece = 0; piece < CAPTURE_SEGMENT_SIZE / CAPTURE_PAGE; piece++) {
		__u32 before = scratch->capture.size;
		copy_segment(table, start, end);
		start = ((start + (scratch->capture.size - before)) | (CAPTURE_PAGE - 1)) + 1;
	}
}

/* How far down from @top memory is there, within @size. A stack's deepest pages are often cold or absent. */
__noinline __u64 lowest_readable(__u64 table, __u64 top, __u64 size)
{
	struct capture_scratch *scratch = this_scratch();
	__u64 at = top;

	for (int page = 0; scratch && page <= CAPTURE_SEGMENT_SIZE / CAPTURE_PAGE && top - at < size;
	     page++) {
		__u64 next = (at - 1) & ~(__u64)(CAPTURE_PAGE - 1);
		scratch->failed_reads = 0;
		read_word(table, next);
		if (scratch->failed_reads)
			break;
		at = next;
	}
	return top - at < size ? at : top - size;
}

/* How far below an earlier stack pointer the present one is looked for. */
static __always_inline __u64 depth_searched(const struct capture_scratch *scratch)
{
	return scratch->segment_size < CAPTURE_SEGMENT_SIZE ? scratch->segment_size
							    : CAPTURE_SEGMENT_SIZE - CAPTURE_PAGE;
}
