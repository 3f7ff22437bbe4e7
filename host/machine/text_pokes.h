/* The changes that a kernel has made to its own code. A zeroed struct has none. */
#pragma once

#include "host/perfdata/record.h"

struct text_pokes {
	GHashTable *by_address; /* For each byte, its changes in time order. */
};

void text_pokes_deinit(struct text_pokes *text_pokes);
void text_pokes_add(struct text_pokes *text_pokes, const struct poke_record *poke, uint64_t time_ns);

/* The byte that was at @address at @time_ns, if any TEXT_POKE record covers it. */
bool text_pokes_find(const struct text_pokes *text_pokes, uint64_t address, uint64_t time_ns, uint8_t *ret);
