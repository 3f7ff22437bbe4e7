/* JITs' names through time, and an interpreter's frames among the native ones. A string stands in for a
 * guest's file. */
#include "guest/memory/ram.h"
#include "guest/runtimes/interleave.h"
#include "guest/runtimes/jit_file.h"
#include "tests/unit/unit.h"

struct test_file {
	GString *bytes;
	uint64_t evicted; /* A bit for each page. */
	uint8_t code[64]; /* What the process has at CODE. */
	struct file_cache cache;
	struct guest_file file;
	struct jit_file jit;
};

enum {
	CODE = 0x1000
};

static bool stat_file(void *context, const struct guest_file *file, struct file_status *ret)
{
	*ret = (struct file_status){ ((struct test_file *)context)->bytes->len };
	return true;
}

static uint64_t read_pages(void *context, const struct guest_file *file, uint64_t first, size_t count,
			   uint8_t *buffer)
{
	const struct test_file *test = context;

	memcpy(buffer, test->bytes->str + first * GUEST_PAGE,
	       MIN(count * GUEST_PAGE, test->bytes->len - first * GUEST_PAGE));
	return ~test->evicted >> first & ((1ULL << count) - 1);
}

static bool read_process(void *context, const uint64_t *key, uint64_t address, void *buffer, size_t size)
{
	return memcpy(buffer, ((struct test_file *)context)->code + (address - CODE), size);
}

static void test_file_init(struct test_file *test, bool is_dump)
{
	*test = (struct test_file){ g_string_new(NULL),
				    .cache = { .read_process = read_process,
					       .stat = stat_file,
					       .read_pages = read_pages,
					       .context = test },
				    .file.cache = &test->cache, .jit = { &test->file, is_dump } };
}

static void test_file_deinit(struct test_file *test)
{
	jit_file_forget(&test->jit);
	g_string_free(test->bytes, TRUE);
}

static void write_and_look(struct test_file *test, const char *text, uint64_t time_ns)
{
	g_string_append(test->bytes, text);
	jit_file_update(&test->jit, &(struct link){ .now_ns = time_ns });
}

static const char *name_at(const struct test_file *test, uint64_t address, uint64_t time_ns)
{
	const struct jit_entry *entry = jit_table_find(test->jit.table, address, time_ns);

	return entry ? entry->name : "-";
}

static void an_address_that_is_used_twice_has_each_name_only_when_that_is_certain(void **state)
{
	SCOPED(test_file_deinit) struct test_file test;

	test_file_init(&test, false);
	write_and_look(&test, "1000 100 oldest\n1000 100 first\n2000 10 stays\n", 10);
	write_and_look(&test, "", 20);
	write_and_look(&test, "1080 100 second\n3000 10 la", 30);
	write_and_look(&test, "te\n", 40);
	assert_string_equal(name_at(&test, 0x1090, 5), "-");
	assert_string_equal(name_at(&test, 0x2000, 5), "stays");
	assert_string_equal(name_at(&test, 0x1090, 15), "first");
	assert_string_equal(name_at(&test, 0x1090, 25), "-");
	assert_string_equal(name_at(&test, 0x1170, 25), "second");
	assert_string_equal(name_at(&test, 0x1170, 15), "-");
	assert_string_equal(name_at(&test, 0x1090, 35), "second");
	assert_string_equal(name_at(&test, 0x3000, 45), "late");
}

static void a_map_that_is_written_anew_ends_the_old_names(void **state)
{
	SCOPED(test_file_deinit) struct test_file test;

	test_file_init(&test, false);
	write_and_look(&test, "1000 10 gone\n2000 10 old\n", 10);
	write_and_look(&test, "", 20);
	g_string_truncate(test.bytes, 0);
	write_and_look(&test, "2000 10 new, and longer than all before\n", 30);
	assert_string_equal(name_at(&test, 0x1000, 15), "gone");
	assert_string_equal(name_at(&test, 0x2000, 15), "old");
	assert_string_equal(name_at(&test, 0x2000, 25), "-");
	assert_string_equal(name_at(&test, 0x1000, 35), "-");
	assert_string_equal(name_at(&test, 0x2000, 35), "new, and longer than all before");
}

static void a_page_that_has_left_the_cache_may_have_replaced_any_earlier_line(void **state)
{
	SCOPED(test_file_deinit) struct test_file test;

	test_file_init(&test, false);
	g_string_append(test.bytes, "1000 10 early\n");
	while (test.bytes->len < 2 * GUEST_PAGE - 16)
		g_string_append(test.bytes, "9000 10 filler\n");
	while (test.bytes->len < 2 * GUEST_PAGE - 1)
		g_string_append_c(test.bytes, '\n');
	test.evicted = 2;
	write_and_look(&test, "52000 10 torn\n3000 10 late\n", 10);
	assert_string_equal(name_at(&test, 0x1000, 15), "-");
	assert_string_equal(name_at(&test, 0x2000, 15), "-");
	assert_string_equal(name_at(&test, 0x3000, 15), "late");
}

static void a_jitdump_names_code_only_while_the_process_has_those_bytes(void **state)
{
	SCOPED(test_file_deinit) struct test_file test;
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };
	const uint64_t load[] = {
		(56 + 4 + sizeof(test.code)) << 32, 0, 0, CODE, CODE, sizeof(test.code), 0
	};
	struct address_space *space = address_space_create(1);

	test_file_init(&test, true);
	g_array_append_vals(space->maps, &(struct code_map){ .file = &test.file }, 1);
	memset(test.code, 0x90, sizeof(test.code));
	g_string_append_len(test.bytes, (const char *)header, sizeof(header));
	g_string_append_len(test.bytes, (const char *)load, sizeof(load));
	write_and_look(&test, "hot", 10);
	assert_string_equal(name_at(&test, CODE, 15), "-");
	g_string_append_len(g_string_append_c(test.bytes, 0), (const char *)test.code, sizeof(test.code));
	write_and_look(&test, "", 20);
	assert_string_equal(name_at(&test, CODE, 25), "hot");
	memset(test.code, 0, 4);
	assert_true(jit_file_has_code(&test.jit, space, jit_table_find(test.jit.table, CODE, 25)));
	memset(test.code, 0, 32);
	assert_false(jit_file_has_code(&test.jit, space, jit_table_find(test.jit.table, CODE, 25)));
	address_space_destroy(space);
}

/* @native has a letter for each frame, whose stack pointers are 100, 200 and so on, and ends in ! if it is
 * cut. */
static void assert_interleaved(const char *native, const struct runtime_frame *frames, size_t count,
			       const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct interleaver interleaver;
	struct chain chain = { 0 };

	interleaver_init(&interleaver, frames, count, &chain);
	for (size_t i = 0; native[i]; i++) {
		if (native[i] == '!' ||
		    !interleaver.trace.visit(&interleaver.trace, 0, 100 * (i + 1), false)) {
			chain_mark_cut(&chain);
			break;
		}
		chain_add(&chain, (uint64_t)native[i]);
	}
	interleaver_finish(&interleaver);
	for (size_t i = 0; i < chain.count; i++)
		g_string_append_c(text, chain.words[i] == CONTEXT_CUT ? '!' : (char)chain.words[i]);
	assert_string_equal(text->str, expected);
}

static void an_interpreter_s_frames_follow_the_native_one_that_runs_them(void **state)
{
	const struct runtime_frame frames[] = { { '1', 250 }, { '2', 250 }, { '3', 450 } };

	assert_interleaved("abcde", frames, 3, "ab12cd3e");
	assert_interleaved("abc!", frames, 3, "ab12c!3!");
	assert_interleaved("a!", frames, 3, "a!12!3!");
	assert_interleaved("abc", frames, 3, "ab12c!");
	assert_interleaved("abcde", (struct runtime_frame[]){ { '1', 50 }, { '2', 250 } }, 2, "abcde!");
	assert_interleaved("abcde", (struct runtime_frame[]){ { '1', 250 }, { '2' } }, 2, "ab1!2!");
}

RUN_TESTS(cmocka_unit_test(an_address_that_is_used_twice_has_each_name_only_when_that_is_certain),
	  cmocka_unit_test(a_map_that_is_written_anew_ends_the_old_names),
	  cmocka_unit_test(a_page_that_has_left_the_cache_may_have_replaced_any_earlier_line),
	  cmocka_unit_test(a_jitdump_names_code_only_while_the_process_has_those_bytes),
	  cmocka_unit_test(an_interpreter_s_frames_follow_the_native_one_that_runs_them))
