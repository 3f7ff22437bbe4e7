/* One look at all of a Linux guest's threads, and at whether its kernel is well. */
#pragma once

#include "guest/linux/threads/blocked.h"

struct jiffies_reading {
	uint64_t jiffies, time_ns;
};

struct jiffies_reading jiffies_read(const struct thread_tools *tools);

/* Answers INPUT_THREADS. @earlier shows whether the guest's clock runs. */
void thread_listing_give(const struct thread_tools *tools, struct jiffies_reading earlier, bool wants_stacks);
