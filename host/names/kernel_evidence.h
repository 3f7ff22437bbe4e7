/* Checks a kernel's symbols against its samples. */
#pragma once

#include "host/names/kernel_layout.h"

struct sampled_address {
	uint64_t address, samples;
};

struct kernel_evidence {
	bool fits; /* Samples lie in the code of the kernel proper, and few beside it. */
	bool proves; /* The samples hit function prologues as under no other boot's or build's symbols. */
};

/*
 * Makes @layout refuse symbols that the samples contradict. @sampled are struct sampled_address, and
 * @addresses the distinct uint64_t among them that lie in the area of the kernel's image.
 */
struct kernel_evidence kernel_evidence_weigh(struct kernel_layout *layout, const GArray *sampled,
					     const GArray *addresses, const struct machine *machine,
					     const struct warnings *warnings);
