/*
 * What is mapped where in one process or kernel. A copy shares all that neither side changes later, so a fork
 * costs nothing and an insert O(log n). A zeroed space is empty. Not thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mapping {
	uint64_t start, end, file_off;
	uint32_t dso; /* 0 in the mapping that stands for a miss. */
	bool executable;
	bool is_of_file; /* Its dso is a DSO_FILE. Only dso_mapping() sets it. */
};

struct addr_space {
	struct map_node *root;
	const struct mapping *last_found;
	uint64_t changes; /* How many it has had. */
};

/* Leaves the space empty. */
void addr_space_clear(struct addr_space *space);
struct addr_space addr_space_copy(const struct addr_space *space);

/* Older mappings that @map overlaps are trimmed or split. */
void addr_space_insert(struct addr_space *space, const struct mapping *map);

/* For addr_space_find(): an address outside the mapping that was found last. */
const struct mapping *addr_space_search(struct addr_space *space, uint64_t address);

/* Never NULL. Valid until the next change. */
static inline const struct mapping *addr_space_find(struct addr_space *space, uint64_t address)
{
	const struct mapping *map = space->last_found;

	return map && address - map->start < map->end - map->start ? map : addr_space_search(space, address);
}

/* The lowest mapping that ends above @address, or NULL. */
const struct mapping *addr_space_next(const struct addr_space *space, uint64_t address);

static inline uint64_t range_end(uint64_t start, uint64_t size)
{
	return size > UINT64_MAX - start ? UINT64_MAX : start + size;
}

static inline uint64_t mapping_file_off(const struct mapping *map, uint64_t address)
{
	return address - map->start + map->file_off;
}
