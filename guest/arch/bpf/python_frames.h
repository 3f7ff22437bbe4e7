/* Copies the current thread's Python frames, which would be others by the time that the worker could read
 * them. */
#pragma once

#include "guest/arch/bpf/guest_memory.h"

enum {
	MOST_PYTHON_THREADS = 1024,
	REST_NS_PER_THREAD = 100000, /* A search that finds nothing takes about a hundredth of the time. */
};

_Static_assert(CAPTURE_PYTHON_FRAMES * sizeof(struct python_frame) == CAPTURE_PYTHON_SIZE, "they fit");

__u64 find_python(__u64 start_stack);
__u64 find_python_thread(__u64 index);
int copy_python_frame(__u64 index);

static __always_inline const struct guest_settings *python_settings(void)
{
	const struct capture_scratch *scratch = this_scratch();

	return scratch && scratch->capture.flags & CAPTURE_OF_HOST
		       ? bpf_map_lookup_elem(&guests, &(__u32){ HOST_SETTINGS })
		       : this_guest();
}

__noinline __u64 find_python(__u64 start_stack)
{
	const struct guest_settings *guest = python_settings();

	for (__u64 index = 0; guest && start_stack && index < MOST_PYTHONS; index++) {
		if (guest->pythons[index].start_stack == start_stack)
			return index;
	}
	return MOST_PYTHONS;
}

static __always_inline const struct python_process *python_at(const struct guest_settings *guest, __u64 index)
{
	/* Or the compiler would leave out the remainder, which the verifier needs. */
	barrier_var(index);
	return &guest->pythons[index % MOST_PYTHONS];
}

static __always_inline _Bool is_listed(__u64 table, const struct python_process *python, __u64 thread)
{
	__u64 before = read_word(table, thread + PYTHON_THREAD_PREV);

	return read_word(table, before ? before + PYTHON_THREAD_NEXT : python->threads) == thread;
}

/* Returns the thread's PyThreadState, or 0. */
__noinline __u64 find_python_thread(__u64 index)
{
	const struct capture_scratch *scratch = this_scratch();
	const struct guest_settings *guest = python_settings();

	if (!scratch || !guest)
		return 0;
	const struct python_process *python = python_at(guest, index);
	const struct capture *capture = &scratch->capture;
	__u64 table = scratch->python.table, self = capture->task.thread_pointer;
	__u64 digest =
		python_stamp(python_stamp(guest->generation, capture->task.mm_ctx_id), capture->task.tid);
	struct python_thread *known =
		bpf_map_lookup_elem(&python_threads, &(__u32){ digest % PYTHON_THREADS });
	if (!known)
		return 0;
	__u64 thread = known->state, steps = 0;
	if (known->digest == digest &&
	    (thread ? python_is_thread(read_word(table, thread + python->offsets.thread_id), self) &&
			      is_listed(table, python, thread)
		    : capture->time_ns < known->rest_until_ns))
		return thread;
	for (thread = read_word(table, python->threads); thread && steps < MOST_PYTHON_THREADS; steps++) {
		if (python_is_thread(read_word(table, thread + python->offsets.thread_id), self)) {
			*known = (struct python_thread){ digest, thread };
			return thread;
		}
		thread = read_word(table, thread + PYTHON_THREAD_NEXT);
	}
	*known = (struct python_thread){ digest, 0, capture->time_ns + steps * REST_NS_PER_THREAD };
	return 0;
}

static __always_inline __u64 read_stamp(__u64 table, const struct python_offsets *at, __u64 code)
{
	__u64 stamp = read_word(table, code + at->code_serial);
	__u64 name = read_word(table, code + PYTHON_CODE_QUALNAME);

	stamp = python_stamp(stamp, read_word(table, code + PYTHON_CODE_FILENAME));
	stamp = python_stamp(stamp, read_word(table, code + PYTHON_CODE_LINETABLE));
	return python_stamp(stamp, read_word(table, name + at->text));
}

/* Steps to the frame's caller. Returns whether there is one. */
__noinline int copy_python_frame(__u64 index)
{
	struct capture_scratch *scratch = this_scratch();
	const struct guest_settings *guest = python_settings();

	if (!scratch || !guest)
		return 0;
	const struct python_offsets *at = &python_at(guest, index)->offsets;
	struct python_walk *walk = &scratch->python;
	__u64 table = walk->table, frame = walk->frame, count = scratch->capture.python_frames;
	if (!frame || count >= CAPTURE_PYTHON_FRAMES)
		return 0;
	struct python_frame *out = (struct python_frame *)scratch->bytes + count % CAPTURE_PYTHON_FRAMES;
	__u8 entry = read_word(table, frame + (at->frame_entry & ~7)) >> at->frame_entry % 8 * 8;
	*out = (struct python_frame){ read_word(table, frame + at->frame_code) & ~(__u64)PYTHON_REFERENCE_TAG,
				      .instruction = read_word(table, frame + PYTHON_FRAME_INSTRUCTION) };
	walk->frame = read_word(table, frame + at->frame_previous);
	scratch->capture.python_frames++;
	scratch->capture.size += sizeof(*out);
	if (entry >= at->entry_value && at->entry_is_on_stack) {
		*out = (struct python_frame){ .anchor = frame };
		return 1;
	}
	if (entry >= at->entry_value) {
		out->anchor = walk->c_frame;
		walk->c_frame = read_word(table, walk->c_frame + at->c_frame_previous);
	}
	if (out->code != walk->code)
		walk->stamp = read_stamp(table, at, out->code);
	walk->code = out->code;
	out->stamp = walk->stamp;
	return 1;
}

/* It must come before any segment. */
static __always_inline void copy_python_frames(struct capture_scratch *scratch,
					       const struct guest_settings *guest, __u64 table)
{
	__u64 index = find_python(scratch->capture.task.mm_start_stack);

	if (index >= MOST_PYTHONS)
		return;
	const struct python_offsets *at = &python_at(guest, index)->offsets;
	struct python_walk *walk = &scratch->python;
	scratch->capture.flags |= CAPTURE_HAS_PYTHON;
	walk->table = table;
	__u64 thread = find_python_thread(index);
	if (!thread)
		return;
	walk->frame = walk->c_frame = read_word(table, thread + at->current_frame);
	if (at->has_c_frame)
		walk->frame = read_word(table, walk->c_frame + at->c_frame_current);
	for (int i = 0; i < CAPTURE_PYTHON_FRAMES && copy_python_frame(index); i++) {
	}
}
