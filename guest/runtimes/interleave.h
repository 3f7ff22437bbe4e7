/* Puts an interpreter's frames in their places among the native ones, while those are unwound. */
#pragma once

#include "guest/runtimes/runtimes.h"

struct interleaver {
	struct unwind_trace trace; /* For the job. */
	struct chain *chain;
	size_t start; /* Of the program's frames in it. */
	const struct runtime_frame *frames; /* Those that are left. */
	size_t count;
};

void interleaver_init(struct interleaver *interleaver, const struct runtime_frame *frames, size_t count,
		      struct chain *chain);
/* Once the native frames are all in the chain. */
void interleaver_finish(struct interleaver *interleaver);
