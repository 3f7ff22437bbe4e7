/*
 * Dates a guest's reboot by its samples. Polling its memory cannot: a reset leaves the old kernel there, and
 * a poll that finds its clock moved shows only that it ran at some time since the poll before.
 *
 *   poll     reset  firmware  next kernel   poll: the clock has moved     poll: the kernel has gone
 *   --|--------|------x-x-x-----y-y-y-y-------|-----------------------------|--
 *                     the reboot is dated here
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kernel_extent {
	uint64_t start_gva, end_gva;
};

/* Whether a running kernel or its programs cannot be at @ip: it is firmware's, or another kernel image's. */
bool address_shows_reset(struct kernel_extent kernel, uint64_t ip);

/* After a reset the old kernel's jiffies stand still, or are overwritten. */
static inline bool jiffies_have_moved(uint64_t before, uint64_t now)
{
	return now > before && now - before <= UINT32_MAX;
}

enum {
	MOST_RESET_EVENTS = 256
};

/* A zeroed struct knows no kernel. */
struct resets {
	struct kernel_extent kernel;
	uint64_t since_ns;
	size_t count;
	struct foreign_run {
		uint64_t first_ns, last_ns;
	} runs[MOST_RESET_EVENTS]; /* Of samples that cannot be the kernel's. */
};

/* The guest ran @kernel at some time after @since_ns. */
void resets_confirm(struct resets *resets, struct kernel_extent kernel, uint64_t since_ns);
/* @is_firmware: the sample is known to be of firmware, whatever its address. */
void resets_add_sample(struct resets *resets, uint64_t time_ns, uint64_t ip, bool is_firmware);
/* For a kernel that has gone: the time of the first sample since then that cannot be its own, or 0. */
uint64_t resets_take(struct resets *resets);
