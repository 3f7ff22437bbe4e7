#include "host/base/bytes.h"
#include "host/machine/machine_notes.h"
#include "host/perfdata/notes/note.h"
#include "host/perfdata/record.h"
#include "host/symbols/symtab.h"
#include "tests/unit/unit.h"

TEST(a_note_longer_than_a_record_comes_back_whole)
{
	SCOPED(note_release) struct note *sent = note_create(NOTE_VM, 42, 1234);
	SCOPED(note_release) struct note *partial = NULL, *received = NULL;
	g_autoptr(GByteArray) records = g_byte_array_new();
	int record_count = 0;

	for (uint32_t i = 0; i < 200001; i++)
		bytes_put_u8(sent->payload, (uint8_t)(i * 7));
	note_encode(sent, records);
	for (struct cursor cur = cursor_make(records->data, records->len, false); cursor_left(&cur);
	     record_count++) {
		struct record_header header = record_header_parse(&cur);
		assert_null(received);
		assert_null(note_decode(cursor_slice(&cur, header.size - RECORD_HEADER_SIZE, 1), &partial,
					&received));
	}
	assert_int_equal(record_count, 4);
	assert_true(received && received->pid == 42 && received->time_ns == 1234 &&
		    received->payload->len == 200001 &&
		    !memcmp(received->payload->data, sent->payload->data, 200001));
}

TEST(a_note_from_a_later_version_asks_for_a_newer_kvmprof)
{
	SCOPED(note_release) struct note *sent = note_create(NOTE_END, -1, 0);
	SCOPED(note_release) struct note *partial = NULL, *received = NULL;
	g_autoptr(GByteArray) record = g_byte_array_new();

	note_encode(sent, record);
	memcpy(record->data + 16, &(uint16_t){ NOTE_FORMAT_VERSION + 1 }, 2);
	SCOPED(error_release)
	struct error *err =
		note_decode(cursor_make(record->data + 8, record->len - 8, false), &partial, &received);
	assert_true(err && strstr(error_message(err), "newer kvmprof"));
}

TEST(a_stored_symbol_table_counts_from_its_origin)
{
	SCOPED(symtab_release) struct symtab *table = symtab_create(), *decoded = NULL;
	uint64_t start;

	symtab_append(table, 0x1000, 0x1100, "outer");
	symtab_append(table, 0x1010, 0x1020, "inner");
	symtab_append(table, 0x2000, 0x2008, "last");
	g_autoptr(GBytes) bytes = symtab_encode(table, 0x1000);
	assert_null(symtab_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &decoded));
	assert_string_equal(symtab_find(decoded, 0x1f, &start), "inner");
	assert_string_equal(symtab_find(decoded, 0x20, &start), "outer");
	assert_null(symtab_find(decoded, 0x100, &start));
	assert_string_equal(symtab_find(decoded, 0x1007, &start), "last");
	assert_int_equal(start, 0x1000);
}

/* The number of the table that a kernel of one function brings along, or 0 if it brings none. */
static uint32_t table_stored_for(const char *function, struct table_numbers *numbers)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create("");
	g_autoptr(GPtrArray) notes = note_list_create();

	kernel->text.symbols = symtab_create();
	symtab_append(kernel->text.symbols, 0, 0x10, function);
	machine_note_kernel(42, 0, kernel, numbers, notes);
	const struct note *first = notes->pdata[0];
	struct cursor cur = note_payload(first);
	return first->kind == NOTE_SYMBOLS ? cursor_u32(&cur) : 0;
}

TEST(later_table_numbers_store_again_a_table_that_may_be_missing_from_the_file)
{
	struct table_numbers *earlier = table_numbers_create(false);

	assert_int_equal(table_stored_for("written", earlier), 1);
	assert_int_equal(table_stored_for("written", earlier), 0);
	assert_int_equal(table_stored_for("dropped", earlier), 2);
	struct table_numbers *later = table_numbers_create_after(earlier);
	assert_int_equal(table_stored_for("late", earlier), 3);
	assert_int_equal(table_stored_for("late", later), 3);
	assert_int_equal(table_stored_for("dropped", later), 4);
	assert_int_equal(table_stored_for("late", later), 0);
	table_numbers_destroy(later);
	table_numbers_destroy(earlier);
}

RUN_TESTS(cmocka_unit_test(a_note_longer_than_a_record_comes_back_whole),
	  cmocka_unit_test(a_note_from_a_later_version_asks_for_a_newer_kvmprof),
	  cmocka_unit_test(a_stored_symbol_table_counts_from_its_origin),
	  cmocka_unit_test(later_table_numbers_store_again_a_table_that_may_be_missing_from_the_file))
