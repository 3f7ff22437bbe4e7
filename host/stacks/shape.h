/* The changes to stacks that need their frames' names, and so come after the last record. */
#pragma once

#include "host/names/names.h"
#include "host/stacks/attributed.h"
#include "host/stacks/stacks.h"

/* In the order in which they apply. All zeros change nothing. */
struct shape {
	bool inlines; /* Each inlined function becomes a frame. */
	bool hide_unnamed;
	GRegex *ignore_callees; /* The outermost function that matches takes the sample. Borrowed. */
	uint64_t max_depth; /* The innermost frames that are kept. */
};

struct shaper {
	struct shape shape;
	struct stacks *stacks; /* Borrowed, as are the names. */
	struct names *names;
	struct intern done; /* What became of each stack and location. */
	/* For each location: its inline levels, and whether ignore_callees matches. */
	struct intern of_location;
	GArray *locations;
};

void shaper_init(struct shaper *shaper, const struct shape *shape, struct stacks *stacks,
		 struct names *names);
void shaper_deinit(struct shaper *shaper);

/* Changes the sample's location and callers. Returns false if it is to be left out. */
bool shaper_apply(struct shaper *shaper, struct attributed *sample);
