/* How the BPF program finds a thread's Python frames, and what it copies of them. It compiles this file too.
 */
#pragma once

#include <linux/types.h>

enum {
	MOST_PYTHONS = 64, /* In one guest. */
	LARGEST_THREAD_DESCRIPTOR = 4096,

	/* The offsets that CPython 3.11 to 3.15 have in common. */
	PYTHON_THREAD_PREV = 0,
	PYTHON_THREAD_NEXT = 8,
	PYTHON_THREAD_INTERP = 16,
	PYTHON_FRAME_INSTRUCTION = 56,
	PYTHON_CODE_FILENAME = 112,
	PYTHON_CODE_QUALNAME = 128,
	PYTHON_CODE_LINETABLE = 136,
	PYTHON_REFERENCE_TAG = 3, /* From 3.14 on, a frame's references have flags in these bits. */
};

struct python_offsets {
	__u8 thread_id, current_frame; /* In PyThreadState. Before 3.13 the second leads to a _PyCFrame. */
	__u8 has_c_frame, c_frame_current, c_frame_previous;
	__u8 frame_code, frame_previous;
	/* Each call of the interpreter's loop begins with a frame whose byte there is at least @entry_value.
	 * From 3.12 on that frame lies on the C stack, and has no code of its own. */
	__u8 frame_entry, entry_value, entry_is_on_stack;
	__u8 code_serial; /* The word of a code object that best tells it from others. */
	__u8 text; /* In a string of ASCII. */
};

/* A process, with all that it forks. */
struct python_process {
	__u64 start_stack; /* As its mm_struct has it, or 0. */
	__u64 threads; /* The address of the head of its main interpreter's list. */
	struct python_offsets offsets;
	__u32 unused;
};

/* They come from the innermost on. */
struct python_frame {
	__u64 code; /* Or 0. */
	__u64 stamp, instruction;
	__u64 anchor; /* If it ends a call of the interpreter's loop: an address in that call's native frame.
		       */
};

/* The worker reads a code object later, when another may have its address. This shows whether one has. */
static inline __u64 python_stamp(__u64 stamp, __u64 word)
{
	return (stamp ^ stamp >> 29) * 0x9e3779b97f4a7c15ULL + word;
}

/* A PyThreadState has what pthread_self() gives, which is the thread pointer or lies less than a page below
 * it. */
static inline _Bool python_is_thread(__u64 thread_id, __u64 thread_pointer)
{
	return thread_pointer - thread_id < LARGEST_THREAD_DESCRIPTOR;
}
