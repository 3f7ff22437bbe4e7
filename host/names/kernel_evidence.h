/* Holds a kernel's symbols against its samples. */
#pragma once

#include "host/names/kernel_layout.h"

struct sampled_address {
	uint64_t address, samples;
};

struct kernel_evidence {
	bool fits; /* Samples lie in the code of the kernel proper, and few beside it. */
	bool proves; /* They lie in its functions as no other boot's or kernel's would. */
};

/*
 * Makes @layout refuse symbols that the samples contradict. @sampled are struct sampled_address, and
 * @addresses the distinct uint64_t among them that lie in the area of the kernel's image.
 */
struct kernel_evidence kernel_evidence_weigh(struct kernel_layout *layout, const GArray *sampled,
					     const GArray *addresses, const struct machine *machine,
					     const struct warnings *warnings);
