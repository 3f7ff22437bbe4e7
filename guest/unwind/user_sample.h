/* All that a program's stack is made from. */
#pragma once

#include "guest/runtimes/runtimes.h"

struct user_sample {
	struct address_space *space; /* Or NULL. */
	struct registers registers;
	struct stack_memory memory;
	uint64_t time_ns; /* 0 leaves JITs' code unnamed. */
	const struct runtime_frame *frames;
	size_t frame_count;
	bool is_in_program; /* And not in the kernel on its behalf. */
};
