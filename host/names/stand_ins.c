#include "host/names/stand_ins.h"

enum {
	GRANULE = 1024 /* In bytes of a file: a few functions. */
};

/* The part of a granule that one location stands for. */
struct stretch {
	uint16_t first, last;
	uint32_t location;
	uint32_t next_plus_one; /* In that granule. */
};

struct stand_ins {
	const struct locations *locations;
	struct names *names;
	struct intern granules; /* (all of a key but its offset, granule), with its first stretch plus one. */
	GArray *stretches;
	uint32_t count, *found_plus_one; /* By location, for those that there were at first. */
};

struct stand_ins *stand_ins_create(const struct locations *locations, struct names *names)
{
	struct stand_ins stand_ins = { locations, names,
				       .stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch)) };

	stand_ins.count = locations->table.count;
	stand_ins.found_plus_one = g_new0(uint32_t, stand_ins.count);
	intern_init(&stand_ins.granules, 2, 1);
	return g_memdup2(&stand_ins, sizeof(stand_ins));
}

void stand_ins_destroy(struct stand_ins *stand_ins)
{
	intern_deinit(&stand_ins->granules);
	g_array_unref(stand_ins->stretches);
	g_free(stand_ins->found_plus_one);
	g_free(stand_ins);
}

static uint32_t search(struct stand_ins *stand_ins, uint32_t location)
{
	struct location_key key = *locations_key(stand_ins->locations, location);
	uint64_t file_off = location_key_file_off(&key), at = file_off % GRANULE;

	if (!location_key_is_in_own_file(&key))
		return location;
	uint64_t *first_plus_one =
		intern_value(&stand_ins->granules,
			     intern_add(&stand_ins->granules,
					(uint64_t[]){ location_key_owner(&key), file_off / GRANULE }));
	for (uint32_t next = (uint32_t)*first_plus_one; next;) {
		const struct stretch *stretch =
			&g_array_index(stand_ins->stretches, struct stretch, next - 1);
		if (at - stretch->first <= (uint64_t)(stretch->last - stretch->first))
			return stretch->location;
		next = stretch->next_plus_one;
	}
	struct leeway leeway = names_frame(stand_ins->names, location)->leeway;
	struct stretch stretch = { at - MIN(at, leeway.below), MIN(at + leeway.above, GRANULE - 1), location,
				   (uint32_t)*first_plus_one };
	if (stretch.first < stretch.last)
		*first_plus_one = g_array_append_val(stand_ins->stretches, stretch)->len;
	return location;
}

uint32_t stand_ins_find(struct stand_ins *stand_ins, uint32_t location)
{
	if (location >= stand_ins->count)
		return location;
	if (!stand_ins->found_plus_one[location])
		stand_ins->found_plus_one[location] = 1 + search(stand_ins, location);
	return stand_ins->found_plus_one[location] - 1;
}
