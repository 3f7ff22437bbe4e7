#include "host/record/targets/held_records.h"

#include "host/base/clock.h"
#include "host/perfdata/record_encode.h"
#include "tests/unit/records.h"

static void hold(struct held_records *held, int32_t pid, struct record record)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	record_encode(&record, bytes);
	held_records_add(held, pid, &record, bytes->data, bytes->len);
}

static void hold_map(struct held_records *held, uint64_t time_ns, int32_t pid, const char *path)
{
	hold(held, pid,
	     (struct record){ PERF_RECORD_MMAP2, .event = test_event(), time_ns,
			      .map = { pid, pid, .path = path } });
}

static void assert_released(struct held_records *held, int32_t pid, uint64_t time_ns, bool is_whole,
			    const char *expected)
{
	g_autoptr(GByteArray) out = g_byte_array_new();

	assert_int_equal(held_records_release(held, pid, time_ns, out), is_whole);
	assert_records(out, expected);
}

TEST(only_the_present_program_of_a_pid_is_released_and_none_of_it_in_the_past)
{
	struct held_records *held = held_records_create();

	hold_map(held, 60, 7, "/late");
	hold_map(held, 41, 7, "/vmm");
	hold_map(held, 5, 7, "/earlier-owner");
	hold(held, 7, fork_record(10, 7, 1));
	hold(held, 7, exec_record(20, 7, "launcher"));
	hold_map(held, 21, 7, "/launcher");
	hold(held, 7, exec_record(40, 7, "vmm"));
	hold_map(held, 45, 8, "/other");
	assert_released(held, 7, 50, true, "50 fork 7, 50 exec 7 vmm, 50 map 7 /vmm, 60 map 7 /late, ");
	assert_released(held, 7, 70, false, "");
	held_records_destroy(held);
}

TEST(a_daemon_has_the_maps_that_its_parent_had_at_the_fork)
{
	struct held_records *held = held_records_create();

	hold(held, 7, exec_record(10, 7, "vmm"));
	hold_map(held, 11, 7, "/vmm");
	hold(held, 8, fork_record(20, 8, 7));
	hold_map(held, 21, 7, "/only-the-parents");
	hold_map(held, 22, 8, "/module");
	hold(held, 9, fork_record(30, 9, 8));
	assert_released(held, 9, 50, true, "50 fork 9, 50 exec 9 vmm, 50 map 9 /vmm, 50 map 9 /module, ");
	held_records_destroy(held);
}

TEST(a_history_that_is_too_long_or_has_ended_is_not_whole)
{
	struct held_records *held = held_records_create();
	g_autoptr(GByteArray) out = g_byte_array_new();
	struct record exit = fork_record(20, 8, 1);

	hold(held, 7, exec_record(10, 7, "jit"));
	for (int i = 0; i < 10000; i++)
		hold_map(held, 11, 7, "//anon");
	assert_false(held_records_release(held, 7, 50, out));
	hold(held, 8, exec_record(10, 8, "brief"));
	exit.type = PERF_RECORD_EXIT;
	held_records_add(held, 8, &exit, (uint8_t[64]){ 0 }, 64);
	held_records_expire(held, 10 * SECOND_NS);
	assert_released(held, 8, 10 * SECOND_NS, false, "");
	held_records_destroy(held);
}

RUN_TESTS(cmocka_unit_test(only_the_present_program_of_a_pid_is_released_and_none_of_it_in_the_past),
	  cmocka_unit_test(a_daemon_has_the_maps_that_its_parent_had_at_the_fork),
	  cmocka_unit_test(a_history_that_is_too_long_or_has_ended_is_not_whole))
