/*
 * Finds a Linux guest's kernel, follows its modules and reboots, and gives its symbols. They come from its
 * --guestmount directory or a flag, else from its memory, else from its agent.
 */
#pragma once

#include "guest/linux/agent_watch.h"
#include "guest/linux/boot.h"
#include "guest/linux/linux_guest.h"
#include "guest/linux/resets.h"

struct kernel_watch {
	struct guest *guest;

	/* While a kernel is known in its memory. @boot is NULL unless more than its symbols is wanted. */
	struct guest_ram *ram;
	struct linux_guest *memory;
	struct linux_boot *boot;
	uint32_t boots;
	struct agent_watch agent;

	bool names_are_given, has_directory, has_had_kernel;
	struct kernel_extent given; /* From _stext to the text's end, by the given symbols. Or zeros. */

	struct resets resets;
	unsigned failures;
	uint64_t polled_ns; /* When the last look at the guest began. */
	uint64_t since_ns; /* From when the next finding holds. */
	char *problem; /* The last that was noted. */
	GArray *programs; /* Its BPF programs as they were last seen, */
	uint64_t programs_ns; /* and when. */
};

struct kernel_watch *kernel_watch_create(struct guest *guest);
void kernel_watch_destroy(struct kernel_watch *watch);

/* All samples up to @time_ns have been seen. */
void kernel_watch_poll(struct kernel_watch *watch, uint64_t time_ns);
