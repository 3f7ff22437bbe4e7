/* A worker that its guest has taken over must not speak of the host or of another VM. */
#include "guest/vm/result_checker.h"

#include "host/base/bytes.h"
#include "host/perfdata/notes/kernel_notes.h"
#include "host/perfdata/notes/task_notes.h"
#include "host/perfdata/notes/vm_notes.h"
#include "tests/unit/unit.h"

enum {
	WEB = 100,
	DB = 200,
	BORN_NS = 1000,
	NOW_NS = 2000,
};

struct two_vms {
	struct number_blocks numbers;
	struct result_checker *web, *db;
	struct guest_sink sink;
	GPtrArray *passed;
};

static void add_note(void *context, const struct note *note)
{
	struct note *copy = note_create(note->kind, note->pid, note->time_ns);

	bytes_put(copy->payload, note->payload->data, note->payload->len);
	g_ptr_array_add(((struct two_vms *)context)->passed, copy);
}

static void add_kernel(void *context, const struct kernel_symbols *outline, const GPtrArray *notes)
{
	for (size_t i = 0; i < notes->len; i++)
		add_note(context, notes->pdata[i]);
}

static void two_vms_init(struct two_vms *vms)
{
	*vms = (struct two_vms){ .sink = { NULL, add_note, add_kernel, NULL, table_numbers_create(false),
					   vms },
				 .passed = note_list_create() };
	vms->web = result_checker_create(WEB, BORN_NS, &vms->numbers);
	vms->db = result_checker_create(DB, BORN_NS, &vms->numbers);
}

static void two_vms_deinit(struct two_vms *vms)
{
	result_checker_destroy(vms->web);
	result_checker_destroy(vms->db);
	table_numbers_destroy(vms->sink.tables);
	g_ptr_array_unref(vms->passed);
}

/* Takes @note over. Returns the last note that has passed, or NULL if this one is refused. */
static const struct note *pass(struct two_vms *vms, struct result_checker *checker, struct note *note)
{
	g_autoptr(GByteArray) payload = g_byte_array_new();

	bytes_put_u32(payload, note->kind);
	bytes_put(payload, note->payload->data, note->payload->len);
	bool is_refused = error_discard(result_checker_pass_note(
		checker, note->time_ns, NOW_NS, cursor_make(payload->data, payload->len, false), &vms->sink));
	note_destroy(note);
	return is_refused || !vms->passed->len ? NULL : vms->passed->pdata[vms->passed->len - 1];
}

static struct task_note pass_task(struct two_vms *vms, struct result_checker *checker)
{
	struct task_note task;

	assert_true(task_note_decode(
		pass(vms, checker, task_note_encode(DB, &(struct task_note){ 1, 7, 7, 1, "sh", "", "" })),
		&task));
	return task;
}

TEST(a_note_gets_its_own_vm_s_pid_and_a_time_in_that_vm_s_life)
{
	SCOPED(two_vms_deinit) struct two_vms vms;

	two_vms_init(&vms);
	const struct note *early = pass(&vms, vms.web, machine_note_problem(DB, 5, "none"));
	assert_int_equal(early->pid, WEB);
	assert_int_equal(early->time_ns, BORN_NS);
	assert_int_equal(pass(&vms, vms.web, machine_note_problem(DB, UINT64_MAX, "none"))->time_ns, NOW_NS);
}

TEST(two_workers_same_numbers_are_different_in_the_recording)
{
	SCOPED(two_vms_deinit) struct two_vms vms;
	const uint64_t words[] = { PERF_CONTEXT_GUEST_USER, 0x401000, CONTEXT_TASK, 1 };
	struct chain chain;

	two_vms_init(&vms);
	struct task_note db = pass_task(&vms, vms.db), web = pass_task(&vms, vms.web);
	assert_int_not_equal(web.number, db.number);
	assert_int_not_equal(web.space, db.space);
	assert_null(result_checker_pass_chain(vms.web, cursor_make(words, sizeof(words), false), &chain));
	assert_int_equal(chain.words[3], web.number);
}

static bool refuses_chain(const uint64_t *words, size_t count)
{
	SCOPED(two_vms_deinit) struct two_vms vms;
	struct chain chain;

	two_vms_init(&vms);
	return error_discard(result_checker_pass_chain(
		vms.web, cursor_make(words, count * sizeof(*words), false), &chain));
}

TEST(a_chain_cannot_lead_into_the_host_or_to_a_number_that_was_not_given)
{
	static uint64_t endless[1 << 13] = { PERF_CONTEXT_GUEST_USER };

	assert_false(refuses_chain((uint64_t[]){ PERF_CONTEXT_GUEST_KERNEL, 1, CONTEXT_CUT }, 3));
	assert_true(refuses_chain((uint64_t[]){ PERF_CONTEXT_GUEST_KERNEL, 1, PERF_CONTEXT_KERNEL, 2 }, 4));
	assert_true(refuses_chain((uint64_t[]){ 1, 2 }, 2));
	assert_true(refuses_chain((uint64_t[]){ PERF_CONTEXT_GUEST_USER, 1, CONTEXT_TASK, 1 << 20 }, 4));
	assert_true(refuses_chain((uint64_t[]){ PERF_CONTEXT_GUEST_USER, 1, CONTEXT_LATER }, 3));
	assert_true(refuses_chain(endless, G_N_ELEMENTS(endless)));
}

TEST(notes_about_the_host_the_file_or_a_vm_s_name_are_refused)
{
	static const enum note_kind kinds[] = { NOTE_FEATURE, NOTE_END,	    NOTE_VM,	NOTE_VCPU,  NOTE_FILE,
						NOTE_JIT,     NOTE_WARNING, NOTE_DROPS, NOTE_HELPER };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		SCOPED(two_vms_deinit) struct two_vms vms;
		two_vms_init(&vms);
		assert_non_null(pass(&vms, vms.web, machine_note_problem(WEB, 0, "none")));
		assert_null(pass(&vms, vms.web,
				 note_text_encode(kinds[i], WEB, 0, "long enough for any fixed fields")));
		assert_int_equal(vms.passed->len, 1);
	}
}

/* Gives a table with @content, and a kernel that asks for the worker's table @wanted. Returns the one that it
 * gets. */
static uint32_t pass_kernel(struct two_vms *vms, struct result_checker *checker, uint32_t number,
			    const char *content, uint32_t wanted)
{
	SCOPED(kernel_note_deinit)
	struct kernel_note given = { .text = { .size = 1, .table = wanted },
				     .modules = g_array_new(FALSE, FALSE, sizeof(struct region_note)) };
	SCOPED(kernel_note_deinit) struct kernel_note passed = { 0 };

	pass(vms, checker,
	     symbols_note_encode(
		     &(struct symbols_note){ number, (const uint8_t *)content, strlen(content) }));
	assert_true(kernel_note_decode(pass(vms, checker, kernel_note_encode(0, 0, &given)), &passed));
	return passed.text.table;
}

TEST(equal_symbol_tables_are_stored_once_and_another_vm_s_cannot_be_named)
{
	SCOPED(two_vms_deinit) struct two_vms vms;

	two_vms_init(&vms);
	uint32_t shared = pass_kernel(&vms, vms.db, 1, "Debian's", 1),
		 own = pass_kernel(&vms, vms.db, 2, "private", 2);
	assert_int_equal(vms.passed->len, 4);
	assert_int_equal(pass_kernel(&vms, vms.web, 1, "Debian's", 1), shared);
	assert_int_equal(vms.passed->len, 5);
	assert_int_not_equal(pass_kernel(&vms, vms.web, 2, "another", own), own);
	assert_int_equal(pass_kernel(&vms, vms.web, 3, "a third", 99), 0);
}

RUN_TESTS(cmocka_unit_test(a_note_gets_its_own_vm_s_pid_and_a_time_in_that_vm_s_life),
	  cmocka_unit_test(two_workers_same_numbers_are_different_in_the_recording),
	  cmocka_unit_test(a_chain_cannot_lead_into_the_host_or_to_a_number_that_was_not_given),
	  cmocka_unit_test(notes_about_the_host_the_file_or_a_vm_s_name_are_refused),
	  cmocka_unit_test(equal_symbol_tables_are_stored_once_and_another_vm_s_cannot_be_named))
