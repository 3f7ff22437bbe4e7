/* One look at a running guest's kernel, by a worker of its own. */
#pragma once

#include "guest/vm/lender.h"

struct inspection {
	char *label;
	char *source, *release; /* Of the kernel's symbols. The first is NULL if there are none, */
	char *problem; /* and this then says why. */
	uint64_t bytes_read; /* Of the guest's memory. */
	struct file_source *files; /* A snapshot of proc/kallsyms and the like, if that was wanted. */
};

/* Only the guest itself is asked, not the sources of @options. */
struct inspection inspection_make(struct vm_options options, int32_t pid, bool wants_files);
void inspection_deinit(struct inspection *inspection);
