/* The descriptors are written out by Arm's manual: VMSAv8-64, stage 1. */
#include "guest/arch/arm64/arm64.h"
#include "guest/memory/paging.h"
#include "tests/unit/unit.h"

static struct page_entry decode(uint64_t descriptor, unsigned page_bits, unsigned address_bits,
				bool is_lowest)
{
	struct paging_shape shape = { .page_bits = page_bits, .address_bits = address_bits };

	return arm64_guest_arch.paging->decode(descriptor, shape, is_lowest);
}

static void a_page_has_its_frame_and_rights(void **state)
{
	struct page_entry code = decode(0x00d0000040211783, 12, 48, true),
			  data = decode(0x00e8000040212707, 12, 48, true),
			  clean = decode(0x00e8000040212787, 12, 48, true);

	assert_int_equal(code.gpa, 0x40211000);
	assert_true(code.present && code.executable && !code.writable);
	assert_true(data.present && !data.executable && data.writable);
	assert_true(clean.writable);
	assert_false(decode(0x00e8000040212706, 12, 48, true).present);
}

static void a_block_ends_the_walk_and_a_table_passes_its_rights_on(void **state)
{
	struct page_entry table = decode(0x480000004fff8003, 14, 47, false);

	assert_true(decode(0x00e8000040200705, 12, 48, false).is_huge);
	assert_int_equal(table.gpa, 0x4fff8000);
	assert_true(!table.is_huge && !table.writable && !table.executable);
}

static void the_high_bits_of_a_64_kib_frame_lie_below_it(void **state)
{
	assert_int_equal(decode(0x00e8000040215707, 16, 52, true).gpa, 0x5000040210000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_page_has_its_frame_and_rights),
		cmocka_unit_test(a_block_ends_the_walk_and_a_table_passes_its_rights_on),
		cmocka_unit_test(the_high_bits_of_a_64_kib_frame_lie_below_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
