/* The changes that a kernel has made to its own code. A zeroed struct has none. */
#pragma once

#include "host/perfdata/record.h"

struct pokes {
	GHashTable *by_address; /* For each byte, its changes in time order. */
};

void pokes_deinit(struct pokes *pokes);
void pokes_add(struct pokes *pokes, const struct poke_record *poke, uint64_t time_ns);

/* The byte that was at @address at that time, if any poke tells. */
bool pokes_find(const struct pokes *pokes, uint64_t address, uint64_t time_ns, uint8_t *ret);
