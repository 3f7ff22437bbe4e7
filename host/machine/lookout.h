/* Watches the sites as they are added, and asks early for the host's symbols that their names will need. */
#pragma once

#include "host/machine/sites.h"
#include "host/machine/sources.h"

struct lookout {
	uint32_t sites_seen;
	GArray *dsos_seen;
	bool has_seen_kernel;
};

/* @lookout starts zeroed. */
void lookout_catch_up(struct lookout *lookout, const struct sites *sites,
		      const struct symbol_sources *sources);
void lookout_deinit(struct lookout *lookout);
