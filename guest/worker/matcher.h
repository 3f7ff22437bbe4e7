/* Pairs each sample with its capture, by CPU and time. A capture comes before its sample. */
#pragma once

#include "guest/system.h"

/* A zeroed struct is empty. */
struct matcher {
	GHashTable *cpus; /* A GQueue of observations for each. */
	size_t size; /* Of all of them. */
};

void matcher_deinit(struct matcher *matcher);

/* Takes @observation over. */
void matcher_add(struct matcher *matcher, struct observation *observation);
/* The caller owns the result. It is NULL if the sample's capture is missing, or cannot be told from others.
 */
struct observation *matcher_take(struct matcher *matcher, uint64_t time_ns,
				 const struct guest_sample *sample);
/* Forgets the captures up to @time_ns, whose samples were lost or left out. */
void matcher_forget(struct matcher *matcher, uint64_t time_ns);
