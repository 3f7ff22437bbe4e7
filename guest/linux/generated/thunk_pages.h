/* Pages of thunks that a kernel makes as it boots or loads a module. It lists them nowhere, so samples lead
 * to them. */
#pragma once

#include "guest/linux/linux_arch.h"

struct thunk_pages {
	const struct linux_arch *arch;
	GHashTable *sampled; /* Pages' gvas. */
	GArray *unread; /* uint64_t: those of them that are new since the last look. */
	GArray *found; /* struct guest_program */
};

void thunk_pages_init(struct thunk_pages *pages, const struct linux_arch *arch);
void thunk_pages_deinit(struct thunk_pages *pages);

/* For a sample beside the kernel's image. */
void thunk_pages_add_sample(struct thunk_pages *pages, uint64_t ip);
/* Appends a struct guest_program for each sampled page that is one of thunks. */
void thunk_pages_list(struct thunk_pages *pages, struct page_walker *space, GArray *programs);
/* Modules have come or gone, and a page may no longer be what it was when it was sampled. */
void thunk_pages_forget(struct thunk_pages *pages);
