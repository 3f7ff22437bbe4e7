#include "host/record/thinning.h"

#include "host/perfdata/notes/drops.h"
#include "tests/unit/unit.h"

static uint64_t period_at(const struct thinning *thinning, uint64_t time_ns)
{
	struct event event = { .attr.type = PERF_TYPE_SOFTWARE, .layout.period = sizeof(uint64_t) };
	struct record sample = { .event = &event, .time_ns = time_ns, .sample.period = 10 };
	uint64_t words[] = { 0, 0, 10 };

	thinning_weigh(thinning, &sample, (uint8_t *)words);
	assert_int_equal(words[2], sample.sample.period);
	return words[2];
}

static void it_follows_lasting_losses_and_recovers(void **state)
{
	SCOPED(thinning_deinit) struct thinning thinning;
	g_autoptr(GArray) drops = drop_list_create();
	static const uint64_t lost[] = { 5, 5, 6, 7, 8, 9 }, expected[] = { 0, 0, 0, 2, 0, 4 };

	thinning_init(&thinning);
	for (uint64_t second = 0; second < 100; second++)
		assert_int_equal(thinning_check(&thinning, second, second < 6 ? lost[second] : 9, drops, 0),
				 second < 6	? expected[second]
				 : second == 35 ? 2
						: second == 65);
	assert_int_equal(period_at(&thinning, 2), 10);
	assert_int_equal(period_at(&thinning, 3), 20);
	assert_int_equal(period_at(&thinning, 34), 40);
	assert_int_equal(period_at(&thinning, 65), 10);
}

static void one_vm_of_two_does_not_thin_the_other(void **state)
{
	SCOPED(thinning_deinit) struct thinning thinning;
	g_autoptr(GArray) drops = drop_list_create();

	thinning_init(&thinning);
	for (uint64_t second = 0; second < 6; second++) {
		drop_list_get(drops, 100, DROP_BEHIND)->count++;
		drop_list_get(drops, 200, second < 4 ? DROP_NO_KERNEL : DROP_BEHIND)->count++;
		assert_int_equal(thinning_check(&thinning, second, 0, drops, 2), second == 5 ? 2 : 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_follows_lasting_losses_and_recovers),
		cmocka_unit_test(one_vm_of_two_does_not_thin_the_other),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
