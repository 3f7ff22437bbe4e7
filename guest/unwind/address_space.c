#include "guest/unwind/address_space.h"

#include "guest/runtimes/runtimes.h"

struct address_space *address_space_create(uint32_t number)
{
	struct address_space *space = g_rc_box_new(struct address_space);

	*space = (struct address_space){ number, g_array_new(FALSE, FALSE, sizeof(struct code_map)) };
	return space;
}

struct address_space *address_space_share(struct address_space *space)
{
	return space ? g_rc_box_acquire(space) : NULL;
}

static void space_clear(void *pointer)
{
	struct address_space *space = pointer;

	g_array_unref(space->maps);
	process_runtimes_destroy(space->runtimes);
	g_clear_pointer(&space->runtime_files, g_hash_table_unref);
}

void address_space_destroy(struct address_space *space)
{
	if (space)
		g_rc_box_release_full(space, space_clear);
}

static int compare_with_map(const void *address, const void *element)
{
	const struct code_map *map = element;
	return (*(const uint64_t *)address >= map->end) - (*(const uint64_t *)address < map->start);
}

const struct code_map *address_space_find(const struct address_space *space, uint64_t address)
{
	if (!space || !space->maps->len)
		return NULL;
	return bsearch(&address, space->maps->data, space->maps->len, sizeof(struct code_map),
		       compare_with_map);
}

/* Any of the process's files knows. */
const struct file_cache *address_space_cache(const struct address_space *space)
{
	return space && space->maps->len ? g_array_index(space->maps, struct code_map, 0).file->cache : NULL;
}

bool address_space_read(const struct address_space *space, uint64_t address, void *buffer, size_t size)
{
	const struct file_cache *cache = address_space_cache(space);

	memset(buffer, 0, size);
	return cache && cache->read_process &&
	       cache->read_process(cache->context, space->key, address, buffer, size);
}
