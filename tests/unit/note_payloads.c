/* The expected payloads are spelt out from docs/format.md, for a little-endian machine. */
#include "host/base/bytes.h"
#include "host/machine/machine_notes.h"
#include "host/perfdata/notes/code_notes.h"
#include "host/perfdata/notes/quota_notes.h"
#include "host/perfdata/notes/vcpu_notes.h"
#include "tests/unit/unit.h"

#define U32(byte) byte "\0\0\0"
#define U64(byte) byte "\0\0\0\0\0\0\0"
#define NO_WELL_KNOWN U64("\0") U64("\0") U64("\0") U64("\0") U64("\0")

#define assert_payload(note, expected)                                                      \
	do {                                                                                \
		assert_int_equal((note)->payload->len, sizeof(expected) - 1);               \
		assert_memory_equal((note)->payload->data, expected, sizeof(expected) - 1); \
	} while (0)

static const struct build_id build_id = { { 0xab, 0xcd }, 2 };

/* Whether the registry takes the first @size bytes of @whole. */
static bool is_applied(const struct note *whole, size_t size)
{
	SCOPED(machines_release)
	struct machines *machines = machines_create(NULL, &(struct machines_options){ 0 });
	SCOPED(note_release) struct note *note = note_create(whole->kind, whole->pid, 0);

	bytes_put(note->payload, whole->payload->data, size);
	return !error_discard(machine_notes_apply(machines, note));
}

/* @valid_size is the one shorter size at which the payload may end, or SIZE_MAX. */
static void assert_cuts_are_refused(const struct note *note, size_t valid_size)
{
	for (size_t size = 0; size <= note->payload->len; size++)
		assert_int_equal(is_applied(note, size), size == note->payload->len || size == valid_size);
}

TEST(notes_of_a_task_its_map_and_its_file_have_the_documented_layout)
{
	SCOPED(note_release)
	struct note *task = task_note_encode(42, &(struct task_note){ 1, 2, 3, 4, "sh", "/sh", "/c" });
	SCOPED(note_release)
	struct note *map = task_map_note_encode(42, &(struct task_map_note){ 1, 2, 3, 4, 5 });
	SCOPED(note_release) struct note *file = guest_note_file(42, 1, "/x", &build_id);
	struct task_note read_task;
	struct task_map_note read_map;
	struct task_file_note read_file;

	assert_payload(task, U32("\1") U32("\2") U32("\3") U32("\4") "sh\0/sh\0/c\0");
	assert_true(task_note_decode(task, &read_task));
	assert_true(read_task.number == 1 && read_task.pid == 2 && read_task.tid == 3 &&
		    read_task.space == 4);
	assert_string_equal(read_task.comm, "sh");
	assert_string_equal(read_task.cgroup, "/c");
	assert_cuts_are_refused(task, 4 * sizeof(uint32_t) + sizeof("sh"));

	assert_payload(map, U32("\1") U32("\2") U64("\3") U64("\4") U64("\5"));
	assert_true(task_map_note_decode(map, &read_map));
	assert_memory_equal(&read_map, (&(struct task_map_note){ 1, 2, 3, 4, 5 }), sizeof(read_map));
	assert_cuts_are_refused(map, SIZE_MAX);

	assert_payload(file, U32("\1") "/x\0\2\xab\xcd");
	assert_true(task_file_note_decode(file, &read_file));
	assert_true(read_file.number == 1 && build_id_matches(&read_file.build_id, &build_id));
	assert_string_equal(read_file.path, "/x");
	assert_cuts_are_refused(file, SIZE_MAX);
}

TEST(notes_of_names_and_chains_have_the_documented_layout)
{
	SCOPED(note_release) struct note *names = guest_note_names(42, 1, 2, "why");
	SCOPED(note_release) struct note *chains = note_create(NOTE_CHAINS, HOST_PID, 0);
	size_t without_functions = names->payload->len;
	struct task_names_note read_names;
	struct task_function function;
	struct numbered_chain chain;

	guest_note_put_function(names, 0x80, 3, "run");
	assert_payload(names, U32("\1") U64("\2") "why\0\x80\1\3run\0");
	assert_true(task_names_note_decode(names, &read_names) && read_names.file == 1 &&
		    read_names.bias == 2);
	assert_true(task_function_next(&read_names.functions, &function));
	assert_true(function.file_off == 0x80 && function.size == 3 && g_str_equal(function.name, "run"));
	assert_false(task_function_next(&read_names.functions, &function) || read_names.functions.overrun);
	assert_cuts_are_refused(names, without_functions);

	guest_note_put_chain(chains, 7, (uint64_t[]){ 1, 2 }, 2);
	assert_payload(chains, "\7\2" U64("\1") U64("\2"));
	struct cursor list = note_payload(chains);
	assert_true(numbered_chain_next(&list, &chain) && chain.number == 7 && chain.words.size == 16);
	assert_cuts_are_refused(chains, 0);
}

TEST(notes_of_lines_and_user_chains_have_the_documented_layout)
{
	SCOPED(note_release) struct note *lines = task_entries_note(NOTE_TASK_LINES, 42, 1);
	SCOPED(note_release)
	struct note *chain = user_chain_note_encode(7, 0, 8, &(struct chain){ 1, { 2 } });
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	task_line_put(bytes, &(struct task_line){ "in", "a", 3 });
	task_line_put(bytes, &(struct task_line){ NULL, "b", 4 });
	task_entry_put(lines, 0x80, bytes->data, bytes->len);
	assert_payload(lines, U32("\1") "\x80\1\12in\0a\0\3\0b\0\4");
	assert_cuts_are_refused(lines, sizeof(uint32_t));
	assert_payload(chain, U32("\10") U64("\2"));
	assert_cuts_are_refused(chain, sizeof(uint32_t));
}

TEST(notes_of_programs_and_code_have_the_documented_layout)
{
	SCOPED(note_release) struct note *programs = note_create(NOTE_PROGRAMS, 42, 0);
	SCOPED(note_release) struct note *code = saved_text_note(42);
	struct program_change change;
	struct saved_function function;

	program_change_put(programs, &(struct program_change){ 1, 2, "prog" });
	assert_payload(programs, U64("\1") U32("\2") "prog\0");
	struct cursor list = note_payload(programs);
	assert_true(program_change_next(&list, &change) && change.address == 1 && change.size == 2);
	assert_string_equal(change.name, "prog");
	assert_cuts_are_refused(programs, 0);

	saved_text_note_add(code, 1, (const uint8_t *)"xyz", 3);
	assert_payload(code, U64("\1") U32("\3") "xyz");
	list = note_payload(code);
	assert_true(saved_function_next(&list, &function) && function.address == 1 && function.size == 3);
	assert_memory_equal(function.bytes, "xyz", 3);
	assert_cuts_are_refused(code, 0);
}

#define KERNEL_REGIONS                                                                \
	"src\0"                                                                       \
	"6.1\0" U64("\1") U64("\2") "\0" U64("\3") U64("\4") "\0\2\xab\xcd" U32("\5") \
		U32("\1") "kvm\0" U64("\6") U64("\7") "\1\0" U32("\10")

static struct note *make_kernel_note(void)
{
	SCOPED(kernel_note_deinit)
	struct kernel_note kernel = {
		.source = "src",
		.release = "6.1",
		.text_address = 1,
		.stext_address = 2,
		.text = { NULL, 3, 4, false, build_id, 5 },
		.modules = g_array_new(FALSE, FALSE, sizeof(struct region_note)),
		.variables = 9,
	};

	g_array_append_vals(kernel.modules, &(struct region_note){ "kvm", 6, 7, true, .table = 8 }, 1);
	return kernel_note_encode(42, 0, &kernel);
}

TEST(a_kernel_note_may_end_before_its_variables_and_nowhere_else)
{
	SCOPED(note_release) struct note *note = make_kernel_note();

	assert_payload(note, KERNEL_REGIONS U32("\11") NO_WELL_KNOWN);
	assert_cuts_are_refused(note, sizeof(KERNEL_REGIONS) - 1);
}

TEST(a_kernel_note_gives_its_regions_without_any_table)
{
	SCOPED(note_release) struct note *note = make_kernel_note();
	SCOPED(kernel_note_deinit) struct kernel_note noted = { 0 };

	assert_true(kernel_note_decode(note, &noted));
	assert_true(noted.text.table == 5 && kernel_note_module(&noted, 0)->table == 8 &&
		    noted.variables == 9);
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_from_note(&noted, NULL);
	const struct code_region *module = kernel_symbols_find_module(kernel, "kvm");
	assert_true(kernel->text_address == 1 && kernel->stext_address == 2 && kernel->text.start == 3 &&
		    kernel->text.size == 4 && !kernel->text.symbols);
	assert_true(module && module->start == 6 && module->size == 7 && !module->symbols);
}

TEST(equal_frames_get_one_number_and_one_note_without_being_unpacked)
{
	struct table_numbers *numbers = table_numbers_create(false);
	g_autoptr(GPtrArray) notes = note_list_create();
	g_autoptr(GBytes) one = g_bytes_new("one", 3), same = g_bytes_new("one", 3),
			  two = g_bytes_new("two", 3);

	assert_int_equal(table_numbers_add(numbers, one, notes), 1);
	assert_int_equal(table_numbers_add(numbers, two, notes), 2);
	assert_int_equal(table_numbers_add(numbers, same, notes), 1);
	assert_int_equal(notes->len, 2);
	assert_payload((struct note *)notes->pdata[1], U32("\2") "two");
	table_numbers_destroy(numbers);
}

TEST(quota_notes_have_the_documented_layout)
{
	SCOPED(note_release)
	struct note *cgroup = quota_cgroup_note_encode(0, &(struct quota_cgroup_note){ 4, 5, 6, "/vm" });
	SCOPED(note_release) struct note *thread = quota_thread_note_create(0, 7);
	SCOPED(note_release) struct note *counters = quota_counters_note_create(0);

	quota_thread_note_add(thread, 4);
	quota_counters_note_add(counters, &(struct quota_counters){ 4, 5, 6 });
	assert_payload(cgroup, U32("\1") U32("\4") U64("\5") U64("\6") "/vm\0");
	assert_payload(thread, U32("\2") U32("\7") U32("\4"));
	assert_payload(counters, U32("\3") U32("\4") U64("\5") U64("\6"));
}

TEST(notes_of_a_vcpu_s_run_its_event_and_its_process_s_end_have_the_documented_layout)
{
	const struct event_note fault = {
		EVENT_FAULT,
		EVENT_IS_WILD,
		7,
		{ .has_vector = true, .vector = 14, .has_address = true, .address = 0x80 },
		3,
		"u",
		"e",
		"m",
		"f",
		9,
		cursor_make(U64("\5"), 8, false)
	};
	SCOPED(note_release) struct note *run = run_note_encode(42, 0, &(struct run_note){ 7, 1, 2 });
	SCOPED(note_release) struct note *event = event_note_encode(42, 0, &fault);
	SCOPED(note_release) struct note *end = end_note_encode(42, 0, &(struct end_note){ 3, 1, "why" });
	struct event_note decoded;

	assert_payload(run, U32("\7") U32("\1") U32("\2"));
	assert_payload(event, U32("\4") U32("\4") U32("\7") "\5\16\0\x80\1\3\11u\0e\0m\0f\0" U64("\5"));
	assert_payload(end, U32("\3") U32("\1") "why\0");
	assert_true(event_note_decode(event, &decoded));
	assert_int_equal(decoded.fault.address, 0x80);
	assert_false(decoded.fault.has_error);
	assert_string_equal(decoded.file, "f");
	g_byte_array_set_size(event->payload, event->payload->len - 1);
	assert_false(event_note_decode(event, &decoded));
}

RUN_TESTS(cmocka_unit_test(notes_of_a_vcpu_s_run_its_event_and_its_process_s_end_have_the_documented_layout),
	  cmocka_unit_test(notes_of_a_task_its_map_and_its_file_have_the_documented_layout),
	  cmocka_unit_test(notes_of_names_and_chains_have_the_documented_layout),
	  cmocka_unit_test(notes_of_lines_and_user_chains_have_the_documented_layout),
	  cmocka_unit_test(notes_of_programs_and_code_have_the_documented_layout),
	  cmocka_unit_test(a_kernel_note_may_end_before_its_variables_and_nowhere_else),
	  cmocka_unit_test(a_kernel_note_gives_its_regions_without_any_table),
	  cmocka_unit_test(equal_frames_get_one_number_and_one_note_without_being_unpacked),
	  cmocka_unit_test(quota_notes_have_the_documented_layout))
