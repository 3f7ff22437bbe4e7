/* One look at a running guest's kernel, by a worker of its own. */
#pragma once

#include "guest/vm/lender.h"

struct inspection {
	char *label;
	char *source, *release; /* Of the kernel's symbols. The first is NULL if there are none, */
	char *problem; /* and this then says why. */
	char *limit; /* What its samples will lack, and why. Or NULL. */
	uint64_t bytes_read; /* Of the guest's memory. */
	struct file_source *files; /* A snapshot of proc/kallsyms and the like, if that was wanted. */
};

/* What the inspections of one command share. */
struct inspector {
	struct kvm_slots *slots; /* Loaded for the first guest. If it cannot be, the next says why. */
	struct error *no_bpf;
	bool is_stuck; /* A VM's thread has not ended, and may still use them. */
};

void inspector_deinit(struct inspector *inspector);

/* Only the guest itself is asked, not the sources of @options. Only wants_stacks finds a limit. */
struct inspection inspection_make(struct inspector *inspector, struct vm_options options, int32_t pid,
				  bool wants_files);
void inspection_deinit(struct inspection *inspection);
