/* The layouts that no Debian 12 kernel has, built here from their description. tests/kvm covers the real
 * ones. */
#include "host/symbols/kallsyms_tables.h"
#include "host/base/bytes.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdbool.h>

#define TEXT 0xffffffff9a000000ULL
#define RODATA (TEXT + 0x1000000)

enum {
	COUNT = 3001
};

struct layout {
	size_t marker_size, alignment;
	bool offsets_last, order_after_markers, per_cpu, long_name, from_place;
};

static uint64_t address_of(const struct layout *layout, uint32_t index)
{
	return layout->per_cpu && index < 2 ? 8ULL * index : TEXT + 48ULL * index;
}

static char *name_of(const struct layout *layout, uint32_t index)
{
	return g_strdup_printf("Tfunction_%0*u", layout->long_name && index == 700 ? 300 : 1, index);
}

static void pad(GByteArray *out, const struct layout *layout)
{
	while (out->len % layout->alignment)
		bytes_put_u8(out, 0);
}

static void put_offsets(GByteArray *out, const struct layout *layout)
{
	for (uint32_t i = 0; i < COUNT; i++) {
		uint64_t address = address_of(layout, i);
		if (layout->from_place)
			bytes_put_u32(out, (uint32_t)(address - (RODATA + out->len)));
		else if (layout->per_cpu)
			bytes_put_u32(out, (uint32_t)(address < TEXT ? address : TEXT - 1 - address));
		else
			bytes_put_u32(out, (uint32_t)(address - TEXT));
	}
	pad(out, layout);
	if (!layout->from_place)
		bytes_put_u64(out, TEXT);
}

/* Token 1 is "function_", and every other stands for its own character. */
static void put_names_and_markers(GByteArray *out, const struct layout *layout)
{
	g_autoptr(GByteArray) markers = g_byte_array_new();
	uint64_t start = out->len;

	for (uint32_t i = 0; i < COUNT; i++) {
		g_autofree char *name = name_of(layout, i);
		const char *digits = name + strlen("Tfunction_");
		if (i % 256 == 0)
			bytes_put(markers, &(uint64_t){ out->len - start }, layout->marker_size);
		bytes_put_varint(out, 2 + strlen(digits));
		bytes_put(out, "T\1", 2);
		bytes_put(out, digits, strlen(digits));
	}
	pad(out, layout);
	bytes_put(out, markers->data, markers->len);
	pad(out, layout);
}

static void put_tokens(GByteArray *out, const struct layout *layout)
{
	uint16_t index[256];
	size_t start = out->len;

	for (int token = 0; token < 256; token++) {
		index[token] = (uint16_t)(out->len - start);
		bytes_put_string(out, token == 1 ? "function_" : (char[]){ (char)token, 0 });
	}
	pad(out, layout);
	bytes_put(out, index, sizeof(index));
}

static GByteArray *build(const struct layout *layout)
{
	g_autoptr(GRand) noise = g_rand_new_with_seed(7);
	GByteArray *out = g_byte_array_new();

	for (int i = 0; i < 5000; i++)
		bytes_put_u32(out, g_rand_int(noise));
	for (int digit = '0'; digit <= '9'; digit++) /* Other tables list the digits too. */
		bytes_put_u16(out, (uint16_t)digit);
	pad(out, layout);
	if (!layout->offsets_last)
		put_offsets(out, layout);
	bytes_put_u32(out, COUNT);
	pad(out, layout);
	put_names_and_markers(out, layout);
	for (int i = 0; layout->order_after_markers && i < 3 * COUNT; i++)
		bytes_put_u8(out, (uint8_t)g_rand_int(noise));
	pad(out, layout);
	put_tokens(out, layout);
	if (layout->offsets_last)
		put_offsets(out, layout);
	for (int i = 0; i < 5000; i++)
		bytes_put_u32(out, g_rand_int(noise));
	return out;
}

static void assert_decodes(const struct layout *layout)
{
	g_autoptr(GByteArray) data = build(layout);
	g_autoptr(GString) text = g_string_new(NULL), expected = g_string_new(NULL);

	for (uint32_t i = 0; i < COUNT; i++) {
		g_autofree char *name = name_of(layout, i);
		g_string_append_printf(expected, "%016" PRIx64 " T %s\n", address_of(layout, i), name + 1);
	}
	assert_null(kallsyms_tables_decode(data->data, data->len, RODATA, text));
	assert_true(g_string_equal(text, expected));
}

TEST(linux_4_19_has_wide_markers)
{
	assert_decodes(&(struct layout){ 8, 8, .per_cpu = true });
}

TEST(linux_4_20_to_6_1_has_narrow_markers)
{
	assert_decodes(&(struct layout){ 4, 8, .per_cpu = true });
	assert_decodes(&(struct layout){ 4, 8, .long_name = true });
}

TEST(linux_6_2_puts_the_order_before_the_tokens)
{
	assert_decodes(
		&(struct layout){ 4, 8, .per_cpu = true, .order_after_markers = true, .long_name = true });
}

TEST(linux_6_4_puts_the_offsets_last_and_6_15_drops_per_cpu_addresses)
{
	assert_decodes(&(struct layout){ 4, 8, .offsets_last = true, .per_cpu = true });
	assert_decodes(&(struct layout){ 4, 8, .offsets_last = true });
}

TEST(linux_7_0_counts_each_offset_from_its_place)
{
	assert_decodes(&(struct layout){ 4, 4, .offsets_last = true, .from_place = true });
}

/* A page that is not resident reads as zeros. */
TEST(a_hole_in_the_tables_gives_no_symbols_rather_than_wrong_ones)
{
	const struct layout layout = { 4, 8, .offsets_last = true, .per_cpu = true };
	g_autoptr(GByteArray) whole = build(&layout);

	for (size_t hole = 20480; hole + 4096 < whole->len - 20000; hole += 4096) {
		g_autofree uint8_t *data = g_memdup2(whole->data, whole->len);
		g_autoptr(GString) text = g_string_new(NULL);
		memset(data + hole, 0, 4096);
		assert_true(error_discard(kallsyms_tables_decode(data, whole->len, RODATA, text)));
	}
}

RUN_TESTS(cmocka_unit_test(linux_4_19_has_wide_markers),
	  cmocka_unit_test(linux_4_20_to_6_1_has_narrow_markers),
	  cmocka_unit_test(linux_6_2_puts_the_order_before_the_tokens),
	  cmocka_unit_test(linux_6_4_puts_the_offsets_last_and_6_15_drops_per_cpu_addresses),
	  cmocka_unit_test(linux_7_0_counts_each_offset_from_its_place),
	  cmocka_unit_test(a_hole_in_the_tables_gives_no_symbols_rather_than_wrong_ones))
