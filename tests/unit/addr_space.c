#include "host/machine/addr_space.h"
#include "tests/unit/unit.h"

#include <glib.h>

enum {
	ADDRESSES = 200,
	SPACES = 6,
};

/* The naive model: what lies at every single address. */
struct model {
	uint32_t dso[ADDRESSES];
	uint64_t file_off[ADDRESSES];
};

static void assert_same(struct addr_space *space, const struct model *model)
{
	for (uint64_t address = 0; address < ADDRESSES; address++) {
		const struct mapping *map = addr_space_find(space, address);
		assert_int_equal(map->dso, model->dso[address]);
		if (map->dso)
			assert_int_equal(mapping_file_off(map, address), model->file_off[address]);
	}
}

/* Copies share nodes, so a change to one space is checked against all of them. */
TEST(inserts_and_forks_agree_with_a_naive_model)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct addr_space spaces[SPACES] = { 0 };
	struct model models[SPACES] = { 0 };

	for (uint32_t step = 1; step <= 4000; step++) {
		int i = g_rand_int_range(random, 0, SPACES),
		    other = (i + g_rand_int_range(random, 1, SPACES)) % SPACES;
		uint64_t start = g_rand_int_range(random, 0, ADDRESSES),
			 end = start + g_rand_int_range(random, 0, 30);
		struct mapping map = { start, MIN(end, ADDRESSES), g_rand_int(random), step };
		if (step % 10) {
			addr_space_insert(&spaces[i], &map);
			for (uint64_t address = map.start; address < map.end; address++) {
				models[i].dso[address] = step;
				models[i].file_off[address] = map.file_off + address - map.start;
			}
		} else {
			addr_space_clear(&spaces[i]);
			spaces[i] = addr_space_copy(&spaces[other]);
			models[i] = models[other];
		}
		for (int k = 0; k < SPACES; k++)
			assert_same(&spaces[k], &models[k]);
	}
	for (int k = 0; k < SPACES; k++)
		addr_space_clear(&spaces[k]);
}

TEST(a_fork_copies_no_mapping)
{
	struct addr_space parent = { 0 };

	for (uint32_t i = 0; i < 1000; i++)
		addr_space_insert(&parent, &(struct mapping){ 10ULL * i, 10ULL * i + 5, 0, i + 1 });
	struct addr_space child = addr_space_copy(&parent);
	assert_ptr_equal(addr_space_find(&child, 5001), addr_space_find(&parent, 5001));
	addr_space_clear(&parent);
	assert_int_equal(addr_space_find(&child, 5001)->dso, 501);
	addr_space_clear(&child);
}

RUN_TESTS(cmocka_unit_test(inserts_and_forks_agree_with_a_naive_model),
	  cmocka_unit_test(a_fork_copies_no_mapping))
