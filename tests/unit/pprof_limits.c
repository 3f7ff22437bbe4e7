#include "host/output/pprof/pprof_limits.h"

#include "tests/unit/unit.h"

static void add_stack(struct pprof_profile *profile, uint32_t set, const char *const *names, uint64_t samples)
{
	uint32_t node = NO_NODE;

	for (; *names; names++)
		node = named_stacks_add_label(&profile->stacks, node, *names);
	uint32_t id = intern_add(&profile->rows, (uint64_t[]){ intern_pair(set, node), 0 });
	counts_add((struct counts *)intern_value(&profile->rows, id),
		   (struct counts){ samples, samples * 10 });
}

static const char *numbered(GStringChunk *texts, const char *start, int number)
{
	g_autofree char *text = g_strdup_printf("%s%d", start, number);

	return g_string_chunk_insert_const(texts, text);
}

static uint32_t add_set(struct pprof_profile *profile, const char *vm, const char *exe)
{
	return intern_add(&profile->label_sets,
			  (uint64_t[PPROF_LABELS]){ [2] = (uintptr_t)vm, [8] = (uintptr_t)exe });
}

static void begin(struct pprof_profile *profile)
{
	pprof_profile_init(profile, true, false);
	g_ptr_array_add(profile->events, g_strdup("cpu-clock"));
}

/* The samples whose innermost frame is @name, under @caller. */
static uint64_t count(const struct pprof_profile *profile, const char *caller, const char *name)
{
	const struct named_stacks *stacks = &profile->stacks;
	uint64_t samples = 0;

	for (uint32_t id = 0; id < profile->rows.count; id++) {
		uint32_t node = (uint32_t)*intern_row(&profile->rows, id),
			 outer = named_stacks_caller(stacks, node);
		if (g_str_equal(named_stacks_frame(stacks, named_stacks_frame_id(stacks, node)).name, name) &&
		    g_str_equal(named_stacks_frame(stacks, named_stacks_frame_id(stacks, outer)).name,
				caller))
			samples += *intern_value(&profile->rows, id);
	}
	return samples;
}

static void rare_calls_are_added_up_under_their_caller(void **state)
{
	SCOPED(pprof_profile_deinit) struct pprof_profile profile;
	const char *web = "web", *outer = "main";

	begin(&profile);
	uint32_t set = add_set(&profile, web, NULL);
	add_stack(&profile, set, (const char *[]){ web, outer, "hot", NULL }, 3);
	for (int i = 0; i < MOST_PPROF_ROWS - 1; i++)
		add_stack(&profile, set, (const char *[]){ web, outer, numbered(*state, "f", i), NULL }, 1);
	pprof_profile_fit(&profile);
	assert_int_equal(profile.rows.count, MOST_PPROF_ROWS);
	assert_int_equal(profile.comments->len, 0);

	add_stack(&profile, set, (const char *[]){ web, outer, "one more", NULL }, 1);
	pprof_profile_fit(&profile);
	assert_int_equal(profile.rows.count, 2);
	assert_int_equal(count(&profile, "main", "hot"), 3);
	assert_int_equal(count(&profile, "main", RARE_CALLS), MOST_PPROF_ROWS);
	assert_string_equal(profile.comments->pdata[0], "16000 of 16003 samples end in [rare calls], which "
							"stands for calls with under 2 samples each");
}

static void long_names_are_pruned_to_the_size(void **state)
{
	SCOPED(pprof_profile_deinit) struct pprof_profile profile;
	g_autofree char *long_name = g_strnfill(2000, 'x');
	const char *web = "web";

	begin(&profile);
	for (int i = 1; i <= 3000; i++)
		add_stack(&profile, add_set(&profile, web, NULL),
			  (const char *[]){ web, numbered(*state, long_name, i), NULL }, (uint64_t)i);
	assert_true(pprof_write(&profile, NULL) > LARGEST_PPROF);
	pprof_profile_fit(&profile);
	assert_in_range(pprof_write(&profile, NULL), LARGEST_PPROF / 2, LARGEST_PPROF);
	assert_int_equal(count(&profile, "web", numbered(*state, long_name, 3000)), 3000);
}

static void rare_programs_keep_their_vm(void **state)
{
	SCOPED(pprof_profile_deinit) struct pprof_profile profile;
	const char *web = "web", *outer = "main";

	begin(&profile);
	for (int i = 1; i <= 2000; i++)
		add_stack(&profile, add_set(&profile, web, numbered(*state, "/bin/", i)),
			  (const char *[]){ web, outer, NULL }, (uint64_t)i);
	pprof_profile_fit(&profile);
	assert_int_equal(profile.rows.count, MOST_LABEL_SETS / 2 + 1);
	assert_int_equal(count(&profile, "web", "main"), 2000 * 2001 / 2);
	assert_int_equal(*intern_row(&profile.rows, 0) >> 32, add_set(&profile, web, NULL));
	assert_int_equal(*intern_value(&profile.rows, 0), 1500 * 1501 / 2);
}

static int create_texts(void **state)
{
	*state = g_string_chunk_new(1 << 16);
	return 0;
}

static int destroy_texts(void **state)
{
	g_string_chunk_free(*state);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rare_calls_are_added_up_under_their_caller),
		cmocka_unit_test(long_names_are_pruned_to_the_size),
		cmocka_unit_test(rare_programs_keep_their_vm),
	};
	return cmocka_run_group_tests(tests, create_texts, destroy_texts);
}
