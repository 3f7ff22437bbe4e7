/* When a worker is given up, on a clock that the test winds. */
#include "guest/vm/watchdog.h"

#include "host/base/clock.h"
#include "tests/unit/unit.h"

enum {
	NEVER = 1000
};

/* @each_check is what a check adds to the worker's counts. Returns the whole seconds until it is given up. */
static uint64_t seconds_granted(struct worker_status status, struct worker_status each_check, bool is_ending)
{
	struct watchdog watchdog = { 0 };
	uint64_t now = 0;

	for (; now < NEVER * SECOND_NS && !watchdog_check(&watchdog, &status, now, is_ending, 0);
	     now += SECOND_NS / 4) {
		status.requests += each_check.requests;
		status.cpu_ns += each_check.cpu_ns;
	}
	return now / SECOND_NS;
}

#define STATUS(...) ((struct worker_status){ __VA_ARGS__ })

TEST(a_stopped_worker_is_given_up_sooner_than_one_that_spins)
{
	assert_int_equal(seconds_granted(STATUS(0), STATUS(0), false), 5);
	assert_int_equal(seconds_granted(STATUS(0), STATUS(0), true), 2);
	assert_int_equal(seconds_granted(STATUS(0), STATUS(.cpu_ns = 1), false), 30);
	assert_int_equal(seconds_granted(STATUS(0), STATUS(.cpu_ns = 1), true), 10);
}

TEST(a_worker_that_keeps_asking_has_a_limit_only_once_sampling_has_ended)
{
	assert_int_equal(seconds_granted(STATUS(0), STATUS(.requests = 1), false), NEVER);
	assert_int_equal(seconds_granted(STATUS(0), STATUS(.requests = 1), true), 30);
	assert_int_equal(seconds_granted(STATUS(.awaits_source = true), STATUS(0), true), 30);
}

TEST(idleness_and_the_disks_are_not_held_against_a_worker)
{
	assert_int_equal(seconds_granted(STATUS(.is_idle = true), STATUS(0), true), NEVER);
	assert_int_equal(
		seconds_granted(STATUS(.awaits_source = true, .awaits_disks = true), STATUS(0), true), NEVER);
}

TEST(the_recorder_s_own_pause_is_not_held_against_a_worker)
{
	struct watchdog watchdog = { 0 };

	assert_null(watchdog_check(&watchdog, &STATUS(0), SECOND_NS, false, 0));
	assert_null(watchdog_check(&watchdog, &STATUS(0), 100 * SECOND_NS, false, 0));
}

RUN_TESTS(cmocka_unit_test(a_stopped_worker_is_given_up_sooner_than_one_that_spins),
	  cmocka_unit_test(a_worker_that_keeps_asking_has_a_limit_only_once_sampling_has_ended),
	  cmocka_unit_test(idleness_and_the_disks_are_not_held_against_a_worker),
	  cmocka_unit_test(the_recorder_s_own_pause_is_not_held_against_a_worker))
