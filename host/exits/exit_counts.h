/*
 * Exits that the kernel has counted for a live view, in place of their records. They come as the raw data of
 * samples of EXIT_COUNTS_EVENT: a u32, and then each struct exit_count. Unless it is 0, the u32 is the number
 * by which later counts mean exits like the one that its thread has just ended. Such samples are never
 * stored.
 */
#pragma once

#include <linux/types.h>

#define EXIT_COUNTS_EVENT "kvmprof:exit_counts"

enum {
	COUNTED_KINDS = 64, /* Their numbers begin with 1. */
	LONGEST_COUNTED_NS = 1000000,
	COUNTING_PERIOD_BITS = 25, /* Counts are sent, and numbers forgotten, every 2^25 ns. */
};

/* Exits of one kind whose times differ by under an eighth. The thread kept its CPU during each. */
struct exit_count {
	__u16 kind, bin;
	__u32 count, total_ns, max_ns;
	__u32 hypervisor_ns, polling_ns; /* Of the total. */
};
