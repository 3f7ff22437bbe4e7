/* All that top can show of one interval. It owns its texts, so it can stay on the screen during a pause. */
#pragma once

#include "host/analysis/exits/exit_profile.h"
#include "host/tui/sheet.h"

enum vm_page {
	PAGE_FUNCTIONS,
	PAGE_PROCESSES,
	PAGE_EXITS,
	PAGE_SERVICES,
	VM_PAGES,
};

enum {
	GUEST_COLUMN = 2 /* Of the sheet of VMs, whose first is the name. */
};

struct vm_pages {
	struct sheet pages[VM_PAGES];
	char *waiting; /* A sentence on what the VM waited for, or NULL. */
};

struct dashboard {
	char *title;
	struct sheet vms;
	GHashTable *pages; /* By the VM's name. */
};

struct interval {
	const char *time;
	const struct pipeline *pipeline;
	struct profile *profile; /* Neither this nor @exits has been through its *_select(). */
	struct exit_profile *exits;
	uint64_t elapsed_ns, lost;
};

struct dashboard *dashboard_create(const struct interval *interval);
void dashboard_destroy(struct dashboard *dashboard);
DEFINE_RELEASE(dashboard)

/* As plain text: the VMs, and the head of each one's pages. */
void dashboard_write(const struct dashboard *dashboard, size_t width, FILE *out);
