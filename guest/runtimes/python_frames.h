/* Reads the Python frames of a thread that is off its CPU. The BPF program does that for one that runs. */
#pragma once

#include "guest/capture/python_capture.h"
#include "guest/unwind/address_space.h"

/* Its struct python_frames, the innermost first. */
GArray *python_frames_read(const struct address_space *space, const struct python_process *python,
			   uint64_t thread_pointer);
