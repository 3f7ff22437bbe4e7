/* Watches the locations as they are met, and asks early for the host's symbols that their names will need. */
#pragma once

#include "host/machine/locations.h"
#include "host/names/sources.h"

/* It borrows the first two, and the rest starts zeroed. */
struct symbol_prefetcher {
	const struct machines *machines;
	const struct symbol_sources *sources;
	GArray *dsos_seen;
	bool has_seen_kernel;
};

void symbol_prefetcher_see(struct symbol_prefetcher *prefetcher, const struct location_key *keys,
			   size_t count);
void symbol_prefetcher_deinit(struct symbol_prefetcher *prefetcher);
