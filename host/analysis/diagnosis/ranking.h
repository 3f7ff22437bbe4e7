/* Times added up by a name, and within each name by a second. Names are pooled, so their addresses count. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A zeroed struct is empty. */
struct ranking {
	const char *name; /* NULL at the top. */
	double ns;
	uint64_t count;
	GHashTable *parts;
};

void ranking_deinit(struct ranking *ranking);

/* @names ends with NULL. Each level down to there gets the time, which may be negative. */
void ranking_add(struct ranking *ranking, const char *const *names, double ns, uint64_t count);
/* The part with the most time. It is empty, with no name, if there is none. */
const struct ranking *ranking_first(const struct ranking *ranking);
/* The part with that name, or an empty one. */
const struct ranking *ranking_part(const struct ranking *ranking, const char *name);
