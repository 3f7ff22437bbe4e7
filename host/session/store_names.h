/* The recorder's post-processing: it names the samples while their files are at hand, so that the recording
 * stands alone. */
#pragma once

#include "guest/vm/registry.h"
#include "host/session/opened_sources.h"

struct name_store {
	const struct opened_sources *symbols;
	struct vm_registry *vms; /* Their workers read the code of guests' kernels. */
	bool wants_verdict;
	char *verdict; /* Its text, or NULL. The owner frees it. */
};

/* @context is a struct name_store. */
void store_names(void *context, const char *path, struct table_numbers *tables, GPtrArray *notes);
