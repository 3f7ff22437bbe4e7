#include "guest/host/host_pythons.h"

#include "guest/host/python_thread.h"
#include "host/base/clock.h"
#include "host/perfdata/notes/task_notes.h"

#define FIRST_REST_NS (SECOND_NS / 50)
#define LAST_WAIT_NS (5 * SECOND_NS)

enum {
	MOST_LOOKS =
		8, /* At each process, with twice the rest after each, since its Python may be starting. */
	MAX_PROCESSES = 1 << 16,
};

struct looks {
	int count;
	uint64_t next_ns;
};

struct host_pythons {
	struct vm_shared *shared;
	struct result_checker *checker;
	struct python_thread *thread; /* NULL until it is needed. */
	GHashTable *looks; /* By pid. */
	uint64_t give_up_ns;
	bool has_warned;
};

struct host_pythons *host_pythons_create(struct vm_shared *shared)
{
	struct host_pythons pythons = { shared, result_checker_create(HOST_PID, 0, &shared->numbers),
					.looks = g_hash_table_new_full(NULL, NULL, NULL, g_free) };

	return g_memdup2(&pythons, sizeof(pythons));
}

void host_pythons_destroy(struct host_pythons *pythons)
{
	g_clear_pointer(&pythons->thread, python_thread_destroy);
	result_checker_destroy(pythons->checker);
	g_hash_table_unref(pythons->looks);
	g_free(pythons);
}

void host_pythons_add_record(struct host_pythons *pythons, const struct record *record)
{
	struct looks *looks = g_hash_table_lookup(pythons->looks, GINT_TO_POINTER(record->pid));

	if (record->pid <= 0 || (!looks && record->type != PERF_RECORD_SAMPLE))
		return;
	if (!looks && g_hash_table_size(pythons->looks) == MAX_PROCESSES)
		g_hash_table_remove_all(pythons->looks);
	if (!looks)
		g_hash_table_insert(pythons->looks, GINT_TO_POINTER(record->pid),
				    looks = g_new0(struct looks, 1));
	if (record->type != PERF_RECORD_SAMPLE)
		*looks = (struct looks){ 0 };
	if (record->type != PERF_RECORD_SAMPLE || looks->count == MOST_LOOKS ||
	    record->time_ns < looks->next_ns)
		return;
	uint64_t now = now_ns();
	looks->next_ns = now + (FIRST_REST_NS << looks->count++);
	if (!pythons->thread)
		pythons->thread = python_thread_create();
	python_thread_add(pythons->thread, &(struct capture){ now, .pid = (uint32_t)record->pid });
}

static void warn_once(struct host_pythons *pythons, const char *message)
{
	if (!pythons->has_warned)
		warnings_add(pythons->shared->options.warnings, "host: %s", message);
	pythons->has_warned = true;
}

void host_pythons_add_capture(struct host_pythons *pythons, const struct capture *capture)
{
	if (g_hash_table_contains(pythons->looks, GUINT_TO_POINTER(capture->pid)) &&
	    !python_thread_add(pythons->thread, capture))
		warn_once(pythons, "some samples lack Python's frames, since the recorder fell behind");
}

/* A note takes effect after the records of its time, and a capture may have its sample's. */
static struct error *pass_chain(struct host_pythons *pythons, struct message *result,
				const struct guest_sink *sink)
{
	int32_t pid = (int32_t)cursor_u32(&result->payload), tid = (int32_t)cursor_u32(&result->payload);
	struct chain chain;

	TRY(result_checker_pass_chain(pythons->checker, cursor_rest(&result->payload), &chain));
	for (size_t i = 0; i < chain.count; i++)
		chain.words[i] =
			chain.words[i] == PERF_CONTEXT_GUEST_USER ? PERF_CONTEXT_USER : chain.words[i];
	SCOPED(note_release)
	struct note *note = user_chain_note_encode(pid, result->time_ns - 1, tid, &chain);
	sink->add_note(sink->context, note);
	return NULL;
}

static struct error *take_result(struct host_pythons *pythons, struct message *result,
				 const struct guest_sink *sink)
{
	struct guest_settings settings;

	if (result->kind == RESULT_USER_CHAIN)
		return pass_chain(pythons, result, sink);
	if (result->kind == RESULT_NOTE)
		return result_checker_pass_note(pythons->checker, 0, 0, result->payload, sink);
	if (result->kind == RESULT_SETTINGS && cursor_copy(&result->payload, &settings, sizeof(settings)))
		return bpf_sampler_describe_guest(pythons->shared->bpf, (int32_t)HOST_SETTINGS, &settings,
						  NULL, 0);
	return result->kind == RESULT_WARNING ? error_new("%s", cursor_string(&result->payload)) : NULL;
}

void host_pythons_collect(struct host_pythons *pythons, const struct guest_sink *sink)
{
	if (!pythons->thread)
		return;
	g_autoptr(GByteArray) results = python_thread_receive(pythons->thread);
	struct cursor cur = cursor_make(results->data, results->len, false);
	for (struct message result; message_next(&cur, &result);) {
		SCOPED(error_release) struct error *err = take_result(pythons, &result, sink);
		if (err)
			warn_once(pythons, error_message(err));
	}
}

bool host_pythons_are_done(struct host_pythons *pythons)
{
	if (!pythons->thread || python_thread_is_idle(pythons->thread))
		return true;
	pythons->give_up_ns = pythons->give_up_ns ? pythons->give_up_ns : now_ns() + LAST_WAIT_NS;
	if (now_ns() < pythons->give_up_ns)
		return false;
	warn_once(pythons,
		  "its last samples may lack Python's frames, since a process could not be read in time");
	return true;
}
