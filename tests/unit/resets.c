/* The time of a guest's reboot, from its samples and from polls of its memory that come late. */
#include "guest/linux/resets.h"

#include "host/base/clock.h"
#include "tests/unit/unit.h"

#define KERNEL ((struct kernel_extent){ 0xffffffff81000000, 0xffffffff84000000 })
#define NEXT_KERNEL 0xffffffff9a000000
#define MODULE 0xffffffffc0001000
#define BIOS 0xf1234

static struct resets *running_since(uint64_t seconds)
{
	struct resets *resets = g_new0(struct resets, 1);

	resets_confirm(resets, KERNEL, seconds * SECOND_NS);
	return resets;
}

static void assert_dated(struct resets *resets, uint64_t seconds)
{
	assert_int_equal(resets_take(resets), seconds * SECOND_NS);
	g_free(resets);
}

/* The poll at 3 s finds jiffies moved, as they did between the poll at 1 s and the reset. */
TEST(a_poll_after_the_reset_does_not_postpone_it)
{
	struct resets *resets = running_since(0);

	resets_add_sample(resets, 2 * SECOND_NS, BIOS, false);
	resets_confirm(resets, KERNEL, SECOND_NS);
	resets_add_sample(resets, 4 * SECOND_NS, NEXT_KERNEL, false);
	assert_dated(resets, 2);
}

TEST(the_kernel_its_modules_and_its_programs_are_no_sign_of_a_reset)
{
	struct resets *resets = running_since(0);

	resets_add_sample(resets, SECOND_NS, KERNEL.start_gva, false);
	resets_add_sample(resets, SECOND_NS, MODULE, false);
	resets_add_sample(resets, SECOND_NS, 0x401000, false);
	resets_add_sample(resets, 5 * SECOND_NS, NEXT_KERNEL, false);
	assert_dated(resets, 5);
}

/* A CPU that is brought up starts in real mode. */
TEST(firmware_that_the_kernel_outlived_is_forgotten)
{
	struct resets *resets = running_since(0);

	resets_add_sample(resets, SECOND_NS, BIOS, false);
	resets_confirm(resets, KERNEL, 2 * SECOND_NS);
	resets_add_sample(resets, 7 * SECOND_NS, 0x7ff00000, true);
	assert_dated(resets, 7);
}

RUN_TESTS(cmocka_unit_test(a_poll_after_the_reset_does_not_postpone_it),
	  cmocka_unit_test(the_kernel_its_modules_and_its_programs_are_no_sign_of_a_reset),
	  cmocka_unit_test(firmware_that_the_kernel_outlived_is_forgotten))
