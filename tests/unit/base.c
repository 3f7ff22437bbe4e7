#include "host/base/bytes.h"
#include "host/base/clock.h"
#include "host/base/cursor.h"
#include "host/base/intern.h"
#include "host/base/text.h"
#include "tests/unit/unit.h"

/* A file chooses its own counts, so it can pick one whose product with the item size wraps. */
TEST(huge_count_is_refused_and_consumes_nothing)
{
	const uint8_t bytes[16] = { 0 };
	struct cursor cur = cursor_make(bytes, sizeof(bytes), false);

	cursor_u32(&cur);
	assert_null(cursor_take_array(&cur, (1ULL << 61) + 1, 8));
	assert_null(cursor_take(&cur, UINT64_MAX - 1));
	assert_true(cur.overrun);
	assert_int_equal(cur.pos, 4);
}

TEST(string_without_an_end_is_an_overrun)
{
	struct cursor cur = cursor_make("ab\0cd", 5, false);

	assert_string_equal(cursor_string(&cur), "ab");
	assert_false(cur.overrun);
	assert_string_equal(cursor_string(&cur), "");
	assert_true(cur.overrun);
}

TEST(varints_survive_a_round_trip)
{
	const uint64_t values[] = { 0, 127, 128, 300, UINT32_MAX, UINT64_MAX };
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
		bytes_put_varint(bytes, values[i]);
	struct cursor cur = cursor_make(bytes->data, bytes->len, false);
	for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
		assert_int_equal(cursor_varint(&cur), values[i]);
	assert_int_equal(cursor_left(&cur), 0);
}

TEST(interned_ids_and_values_outlive_growth)
{
	struct intern table;

	intern_init(&table, 2, 1);
	for (int round = 0; round < 2; round++) {
		for (uint64_t i = 0; i < 100000; i++) {
			uint32_t id = intern_add(&table, (uint64_t[]){ i % 317, i / 317 << 40 });
			assert_int_equal(id, i);
			assert_int_equal(*intern_value(&table, id), round * i);
			*intern_value(&table, id) += i;
		}
	}
	intern_deinit(&table);
}

TEST(controls_and_broken_utf8_become_text)
{
	g_autofree char *shown = text_printable("a\033[2J\n\xff \xc2\x9b \xe2\x80\x8f caf\xc3\xa9");

	assert_string_equal(shown, "a\\x1b[2J\\x0a\\xff \\xc2\\x9b \\xe2\\x80\\x8f caf\xc3\xa9");
}

TEST(shortening_counts_columns_and_keeps_characters_whole)
{
	g_autofree char *shortened = text_shorten("日本語の名前", 8);

	assert_string_equal(shortened, "日本...");
}

TEST(time_until_ns_is_0_for_a_time_that_has_just_passed)
{
	for (int i = 0; i < 100000; i++)
		assert_int_equal(time_until_ns(now_ns()), 0);
	assert_in_range(time_until_ns(now_ns() + 3600 * SECOND_NS), 1, 3600 * SECOND_NS);
}

RUN_TESTS(cmocka_unit_test(time_until_ns_is_0_for_a_time_that_has_just_passed),
	  cmocka_unit_test(huge_count_is_refused_and_consumes_nothing),
	  cmocka_unit_test(string_without_an_end_is_an_overrun),
	  cmocka_unit_test(varints_survive_a_round_trip),
	  cmocka_unit_test(interned_ids_and_values_outlive_growth),
	  cmocka_unit_test(controls_and_broken_utf8_become_text),
	  cmocka_unit_test(shortening_counts_columns_and_keeps_characters_whole))
