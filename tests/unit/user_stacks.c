#include "guest/unwind/user_stacks.h"
#include "tests/unit/unit.h"

static void ignore(void *context, const char *message)
{
}

TEST(a_stack_that_cannot_wait_for_its_file_is_cut_and_counted)
{
	SCOPED(drop_tally_release) struct drop_tally *tally = drop_tally_create();
	SCOPED(unwinder_release) struct unwinder *unwinder = unwinder_create();
	g_autoptr(GByteArray) out = g_byte_array_new();
	g_autoptr(GArray) maps = g_array_new(FALSE, FALSE, sizeof(struct known_map));
	struct ledger ledger = { .drops = tally, .out = out };
	struct symbol_sources sources = { .warnings = &(struct warnings){ ignore } };
	struct known_map map = { { .start = 0x1000, .end = 0x2000 }, guest_file_create(1, 30, "/app") };
	struct registers registers = { .known = 1ULL << REGISTER_PC, .values[REGISTER_PC] = 0x1100 };
	struct chain chain = { 0 };

	g_setenv("TMPDIR", "/nonexistent", TRUE);
	struct user_stacks *stacks = user_stacks_create(&ledger, unwinder, &sources);
	g_array_append_val(maps, map);
	user_stacks_unwind(stacks, &(struct known_space){ 1, maps }, &registers, &(struct stack_memory){ 0 },
			   &chain);
	for (; !user_stacks_are_idle(stacks); g_usleep(1000))
		user_stacks_advance(stacks, true);
	user_stacks_destroy(stacks);
	guest_file_destroy(map.file);

	g_autoptr(GArray) drops = drop_tally_read(tally, true);
	assert_int_equal(chain.words[chain.count - 1], CONTEXT_CUT);
	assert_int_equal(drop_list_get(drops, 30, DROP_BACKLOG)->count, 1);
}

RUN_TESTS(cmocka_unit_test(a_stack_that_cannot_wait_for_its_file_is_cut_and_counted))
