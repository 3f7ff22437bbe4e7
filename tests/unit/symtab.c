#include "host/symbols/symtab.h"
#include "tests/unit/unit.h"

enum {
	ADDRESSES = 600
};

/* Some symbols lie inside others, some share a start, and some addresses have none. */
static struct symtab *make_table(GRand *random)
{
	struct symtab *table = symtab_create();

	for (uint64_t start = 20; start < ADDRESSES - 100; start += g_rand_int_range(random, 0, 30))
		symtab_append(table, start,
			      start + g_rand_int_range(random, 1, g_rand_boolean(random) ? 15 : 80), "f");
	return table;
}

TEST(all_addresses_within_the_leeway_have_one_answer)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint64_t start, covered = 0;

	for (int round = 0; round < 20; round++) {
		SCOPED(symtab_release) struct symtab *table = make_table(random);
		for (uint64_t address = 0; address < ADDRESSES; address++) {
			struct leeway leeway = ANY_LEEWAY;
			const char *name = symtab_find_around(table, address, &start, &leeway);
			for (uint64_t other = address - leeway.below;
			     other <= MIN(address + leeway.above, ADDRESSES); other++, covered++)
				assert_ptr_equal(symtab_find(table, other, &start), name);
		}
	}
	assert_true(covered > 20ULL * ADDRESSES * 10);
}

RUN_TESTS(cmocka_unit_test(all_addresses_within_the_leeway_have_one_answer))
