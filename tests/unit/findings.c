/* What one worker keeps of a guest's kernel for the next. */
#include "guest/vm/findings_cache.h"
#include "guestmount/remove_tree.h"
#include "tests/unit/fake_kernel.h"

struct scene {
	struct fake_guest guest;
	struct fake_keeper keeper;
	struct fake_kernel kernel;
};

static int set_up(void **state)
{
	struct scene *scene = *state = g_new0(struct scene, 1);

	fake_kernel_init_guest(&scene->guest);
	scene->keeper = fake_keeper_make();
	scene->kernel = fake_kernel_make();
	return 0;
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	fake_guest_deinit(&scene->guest);
	fake_keeper_deinit(&scene->keeper);
	g_free(scene);
	return 0;
}

static void describe_table(GString *text, const struct symtab *table)
{
	g_autoptr(GBytes) frame = symtab_encode(table, 0);
	g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, frame);

	g_string_append_printf(text, "%s ", digest);
}

/* All that a worker goes on to use, as text; or the error. */
static char *describe(struct scene *scene, struct link *keeper, bool wants_variables)
{
	SCOPED(linux_guest_release) struct linux_guest *running = NULL;
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = NULL;
	SCOPED(linux_kernel_info_release) struct linux_kernel_info *info = NULL;
	SCOPED(error_release) struct error *err = linux_guest_open(scene->guest.ram, keeper, &running);
	struct kernel_function function = { 0 };

	if (!err) {
		linux_guest_want(running, (struct survey_extras){ .variables = wants_variables });
		err = linux_guest_symbols(running, &no_warnings, &kernel, &info);
	}
	if (err)
		return g_strdup(error_message(err));
	GString *text = g_string_new(kernel->release);
	assert_null(info->no_tasks);
	assert_null(info->no_stacks);
	function_index_find(&((struct x86_unwind_tables *)info->unwind_tables)->functions,
			    KERNEL_IMAGE_AREA + 8, &function);
	g_string_append_printf(
		text, " %s %" G_GINT64_MODIFIER "x %" G_GINT64_MODIFIER "x %" G_GINT64_MODIFIER "x %u ",
		build_id_format(&kernel->text.build_id).hex, kernel->text.start, kernel->stext_address,
		function.start, info->process.vm_pgoff);
	describe_table(text, kernel->text.symbols);
	describe_table(text, kernel_symbols_module(kernel, 0)->symbols);
	if (wants_variables)
		describe_table(text, kernel->variables);
	return g_string_free(text, FALSE);
}

static void assert_as_without_findings(struct scene *scene, bool wants_variables)
{
	fake_kernel_lay_out(&scene->guest, &scene->kernel);
	g_autofree char *truth = describe(scene, NULL, wants_variables),
			*found = describe(scene, &scene->keeper.link, wants_variables);

	assert_true(g_str_has_prefix(truth, "6.1 "));
	assert_string_equal(found, truth);
}

static void erase_symbol_tables(struct scene *scene)
{
	memset(scene->guest.memory + IMAGE + AT(btf), 0, (size_t)TOP_TABLE_PAGE * GUEST_PAGE - AT(btf));
}

static void the_next_worker_needs_neither_kallsyms_nor_btf(void **state)
{
	struct scene *scene = *state;

	assert_as_without_findings(scene, false);
	g_autofree char *truth = describe(scene, NULL, false);
	erase_symbol_tables(scene);
	g_autofree char *found = describe(scene, &scene->keeper.link, false);
	assert_string_equal(found, truth);
	assert_int_equal(scene->keeper.writes, 1);
}

static void another_build_at_the_same_address_is_read_anew(void **state)
{
	struct scene *scene = *state;

	assert_as_without_findings(scene, false);
	scene->kernel.notes.build_id[0]++;
	scene->kernel.symbols[1] += 4;
	assert_as_without_findings(scene, false);
	assert_int_equal(scene->keeper.writes, 2);
}

/* As when its author rebuilds a module and loads it again. */
static void a_module_with_the_same_name_and_place_has_its_new_symbols(void **state)
{
	struct scene *scene = *state;

	assert_as_without_findings(scene, false);
	scene->kernel.module_names[2]++;
	assert_as_without_findings(scene, false);
	assert_int_equal(scene->keeper.writes, 1);
}

static void a_new_question_is_answered_from_the_tables_or_fails_with_their_fault(void **state)
{
	struct scene *scene = *state;

	assert_as_without_findings(scene, false);
	erase_symbol_tables(scene);
	g_autofree char *failure = describe(scene, &scene->keeper.link, true);
	assert_non_null(strstr(failure, "the kernel in its memory is not usable"));
	assert_int_equal(scene->keeper.writes, 1);
	assert_as_without_findings(scene, true);
	assert_as_without_findings(scene, true);
	assert_int_equal(scene->keeper.writes, 2);
}

static void damaged_findings_are_not_used(void **state)
{
	struct scene *scene = *state;

	assert_as_without_findings(scene, false);
	for (guint at = 0, size = scene->keeper.kept->len, writes = 1; at < size; at += size / 7) {
		scene->keeper.kept->data[at] ^= 4;
		assert_as_without_findings(scene, false);
		assert_int_equal(scene->keeper.writes, ++writes);
	}
}

static void nothing_is_kept_of_a_kernel_with_no_build_id(void **state)
{
	struct scene *scene = *state;

	scene->kernel.notes.header.n_type++;
	assert_as_without_findings(scene, false);
	assert_int_equal(scene->keeper.writes, 0);
}

static void findings_go_back_only_to_the_same_process_and_its_writes_are_limited(void **state)
{
	g_autofree char *home = g_dir_make_tmp(NULL, NULL);
	SCOPED(findings_cache_deinit) struct findings_cache own, again, other;
	g_autoptr(GByteArray) read = g_byte_array_new();
	unsigned writes = 0;

	g_setenv("XDG_CACHE_HOME", home, TRUE);
	findings_cache_init(&own, getpid());
	findings_cache_init(&again, getpid());
	findings_cache_init(&other, getppid());
	while (writes < 100 && !error_discard(findings_cache_write(&own, &writes, sizeof(writes))))
		writes++;
	assert_int_equal(writes, 16);
	assert_true(error_discard(findings_cache_read(&other, read)));
	assert_null(findings_cache_read(&again, read));
	assert_int_equal(read->len, sizeof(writes));
	assert_memory_equal(read->data, &(unsigned){ 15 }, sizeof(writes));
	remove_tree(home);
}

#define WITH_GUEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(WITH_GUEST(the_next_worker_needs_neither_kallsyms_nor_btf),
	  WITH_GUEST(another_build_at_the_same_address_is_read_anew),
	  WITH_GUEST(a_module_with_the_same_name_and_place_has_its_new_symbols),
	  WITH_GUEST(a_new_question_is_answered_from_the_tables_or_fails_with_their_fault),
	  WITH_GUEST(damaged_findings_are_not_used), WITH_GUEST(nothing_is_kept_of_a_kernel_with_no_build_id),
	  cmocka_unit_test(findings_go_back_only_to_the_same_process_and_its_writes_are_limited))
