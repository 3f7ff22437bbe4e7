/* The layout of each kernel in a recording,
 * made when it is first asked for and checked against the samples. */
#pragma once

#include "host/machine/locations.h"
#include "host/names/kernel_layout.h"

struct layout_cache;

/* Once all records are in. Borrows both. */
struct layout_cache *layout_cache_create(const struct locations *locations,
					 const struct symbol_sources *sources);
void layout_cache_destroy(struct layout_cache *layouts);

struct kernel_layout *layout_cache_get(struct layout_cache *layouts, const struct kernel *kernel);
/* NULL if it has not been asked for. */
struct kernel_layout *layout_cache_peek(const struct layout_cache *layouts, const struct kernel *kernel);

/* Whether any of the kernel's locations is in the upper half of a 64-bit address space. */
bool layout_cache_has_high_location(const struct layout_cache *layouts, const struct kernel *kernel);
struct search_path layout_cache_search_path(struct layout_cache *layouts, const struct machine *machine);
