/* Follows a Linux guest's kernel through its agent, which is asked sparingly: the guest logs each request. */
#pragma once

#include "guest/linux/linux_guest.h"
#include "guest/worker/link.h"

/* The members after @link start as zero. */
struct agent_watch {
	struct link *link;
	char *boot_id; /* While a kernel is known from the agent. It is "" if the agent gives none. */
	struct file_source *files; /* What that kernel's symbols were made from. */
	uint64_t booted_ns; /* When that kernel started, or 0. */
	struct error *error; /* Of the last try. */
	uint64_t rests_until_ns;
};

void agent_watch_deinit(struct agent_watch *watch);

struct error *agent_watch_read(struct agent_watch *watch, const struct warnings *warnings,
			       struct kernel_symbols **ret);
void agent_watch_forget(struct agent_watch *watch);
/* LINUX_GONE also if no kernel is known. */
enum linux_change agent_watch_poll(struct agent_watch *watch);
