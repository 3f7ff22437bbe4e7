#include "host/record/synthesis/batches.h"

#include "host/perfdata/record.h"
#include "host/symbols/symtab.h"
#include "tests/unit/unit.h"

enum {
	SMALL = 1,
	LARGE = 2000, /* Functions. */
	BATCH_LIMIT = 1000, /* Bytes, for each batch. */
};

static void add_kernel(struct batches *batches, int32_t pid, uint64_t time_ns, const char *release,
		       uint64_t functions)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create("");

	kernel->release = g_strdup(release);
	kernel->text.symbols = symtab_create();
	for (uint64_t i = 0; i < functions; i++) {
		g_autofree char *name = g_strdup_printf("f%x", (unsigned)i * 2654435761U);
		symtab_append(kernel->text.symbols, i, i + 1, name);
	}
	batches_add_kernel(batches, pid, time_ns, kernel);
}

/* Lists each table as "table", and each kernel as "pid@time:release". */
static bool list_notes(void *list, const GByteArray *records)
{
	if (records->len > BATCH_LIMIT)
		return false;
	for (struct cursor cur = cursor_make(records->data, records->len, false); cursor_left(&cur);) {
		SCOPED(note_release) struct note *partial = NULL, *note = NULL;
		struct record_header header = record_header_parse(&cur);
		assert_null(note_decode(cursor_slice(&cur, header.size - RECORD_HEADER_SIZE, 1), &partial,
					&note));
		struct cursor payload = note_payload(note);
		cursor_string(&payload);
		if (note->kind == NOTE_SYMBOLS)
			g_string_append(list, "table ");
		else
			g_string_append_printf(list, "%d@%d:%s ", note->pid, (int)note->time_ns,
					       cursor_string(&payload));
	}
	return true;
}

static void assert_written(struct batches *batches, const char *expected)
{
	g_autoptr(GString) list = g_string_new(NULL);

	batches_drain(batches, &(struct batch_sink){ list_notes, list });
	batches_destroy(batches);
	assert_string_equal(list->str, expected);
}

TEST(a_kernel_that_does_not_fit_ends_the_one_before_it)
{
	struct batches *batches = batches_create(false);

	add_kernel(batches, 7, 10, "old", SMALL);
	add_kernel(batches, 8, 10, "old", SMALL);
	add_kernel(batches, 7, 20, "new", LARGE);
	add_kernel(batches, 7, 30, "new", LARGE);
	assert_written(batches, "table 7@10:old 8@10:old 7@20: ");
}

TEST(no_kernel_refers_to_a_table_that_did_not_fit)
{
	struct batches *batches = batches_create(false);

	add_kernel(batches, 7, 10, "same", LARGE);
	add_kernel(batches, 8, 10, "same", LARGE);
	assert_written(batches, "");
}

RUN_TESTS(cmocka_unit_test(a_kernel_that_does_not_fit_ends_the_one_before_it),
	  cmocka_unit_test(no_kernel_refers_to_a_table_that_did_not_fit))
