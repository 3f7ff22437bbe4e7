/* Watches the locations as they are added, and asks early for the host's symbols that their names will need.
 */
#pragma once

#include "host/machine/locations.h"
#include "host/names/sources.h"

struct symbol_prefetcher {
	uint32_t locations_seen;
	GArray *dsos_seen;
	bool has_seen_kernel;
};

/* @prefetcher starts zeroed. */
void symbol_prefetcher_catch_up(struct symbol_prefetcher *prefetcher, const struct locations *locations,
				const struct symbol_sources *sources);
void symbol_prefetcher_deinit(struct symbol_prefetcher *prefetcher);
