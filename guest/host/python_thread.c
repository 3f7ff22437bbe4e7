#include "guest/host/python_thread.h"

#include "guest/arch/guest_arch.h"
#include "guest/host/process_spaces.h"
#include "guest/system.h"
#include "guest/unwind/user_stacks.h"
#include "host/base/clock.h"
#include "host/perfdata/notes/task_notes.h"

enum {
	MAX_QUEUED_SIZE = 32 << 20,
	END_WAIT_US = 500000,
};

struct python_thread {
	struct link link; /* The thread's own, like the next two. */
	struct guest guest;
	struct process_spaces *spaces;

	GThread *thread;
	GAsyncQueue *inputs, *endings; /* Of observations, and this struct for the end. */
	GMutex lock; /* Over what follows. */
	size_t queued_size;
	GByteArray *results;
};

/* Every source of files is answered with nothing, so there is none. */
static bool exchange(struct link *link, const struct request *request, struct answer *answer)
{
	struct python_thread *thread = (struct python_thread *)link;
	LOCK_SCOPE(&thread->lock);

	if (request->kind == TELL_RESULTS)
		bytes_put(thread->results, request->payload, request->size);
	if (request->kind == ASK_OPTIONS)
		bytes_put(answer->payload, &(struct worker_options){ .is_live = true },
			  sizeof(struct worker_options));
	return true;
}

/* The recording has the process's maps. A task serves only to lead to the maps of Python's files. */
static void put_chain(struct guest *guest, const struct observation *observation)
{
	const struct capture *capture = &observation->capture;
	const GArray *frames = observation->runtime_frames;
	struct user_sample sample = { observation->space,
				      guest_arch_native()->capture_registers(capture, capture->ip),
				      observation_memory(observation),
				      0,
				      (const struct runtime_frame *)frames->data,
				      frames->len };
	struct chain chain;

	chain.count = 0;
	user_stacks_unwind(guest->user_stacks, &sample, &chain);
	chain_add(&chain, CONTEXT_TASK);
	chain_add(&chain, observation->space->number);
	message_put(guest->results, RESULT_USER_CHAIN, capture->time_ns,
		    (uint32_t[]){ capture->pid, capture->tid }, 8, chain.words,
		    chain.count * sizeof(*chain.words));
}

static void take(struct python_thread *thread, struct observation *observation)
{
	struct guest *guest = &thread->guest;
	struct capture *capture = &observation->capture;
	struct guest_settings settings = { 0 };

	thread->link.now_ns = now_ns();
	observation->space = address_space_share(process_spaces_find(thread->spaces, capture));
	if (!observation->space)
		return;
	for (; guest->last_task < guest->last_space; guest->last_task++) {
		uint32_t number = guest->last_task + 1;
		guest_put_note(guest,
			       task_note_encode(OWN_VM, &(struct task_note){ number, (int32_t)capture->pid,
									     .space = number }));
	}
	observation->runtime_frames = runtimes_observe(guest->runtimes, observation->space, capture);
	if (runtimes_have_new_pythons(guest->runtimes)) {
		runtimes_take_pythons(guest->runtimes, settings.pythons);
		guest_put_result(guest, RESULT_SETTINGS, &settings, sizeof(settings), NULL, 0);
	}
	if (capture->flags && observation->runtime_frames && observation->runtime_frames->len)
		put_chain(guest, observation);
	guest_send_results(guest);
}

static void *run(void *context)
{
	struct python_thread *thread = context;

	for (struct observation *observation; (observation = g_async_queue_pop(thread->inputs)) != context;) {
		size_t size = sizeof(*observation) + observation->capture.size;
		take(thread, observation);
		observation_destroy(observation);
		LOCK_SCOPE(&thread->lock);
		thread->queued_size -= size;
	}
	g_async_queue_push(thread->endings, thread);
	return NULL;
}

struct python_thread *python_thread_create(void)
{
	struct python_thread *thread = g_new(struct python_thread, 1);

	*thread =
		(struct python_thread){ { exchange },
					.inputs = g_async_queue_new_full((GDestroyNotify)observation_destroy),
					.endings = g_async_queue_new(),
					.results = g_byte_array_new() };
	g_mutex_init(&thread->lock);
	error_destroy(guest_init(&thread->guest, &thread->link));
	thread->guest.user_stacks = user_stacks_create(&thread->guest, -1);
	thread->guest.runtimes = runtimes_create(&thread->guest);
	thread->spaces = process_spaces_create(&thread->guest);
	thread->thread = g_thread_new("kvmprof", run, thread);
	return thread;
}

void python_thread_destroy(struct python_thread *thread)
{
	g_async_queue_push_front(thread->inputs, thread);
	if (!g_async_queue_timeout_pop(thread->endings, END_WAIT_US))
		return;
	g_thread_join(thread->thread);
	g_async_queue_unref(thread->inputs);
	g_async_queue_unref(thread->endings);
	process_spaces_destroy(thread->spaces);
	runtimes_destroy(thread->guest.runtimes);
	user_stacks_destroy(thread->guest.user_stacks);
	guest_deinit(&thread->guest);
	link_deinit(&thread->link);
	g_byte_array_unref(thread->results);
	g_mutex_clear(&thread->lock);
	g_free(thread);
}

bool python_thread_add(struct python_thread *thread, const struct capture *capture)
{
	LOCK_SCOPE(&thread->lock);

	if (thread->queued_size > MAX_QUEUED_SIZE)
		return false;
	thread->queued_size += sizeof(struct observation) + capture->size;
	g_async_queue_push(thread->inputs,
			   observation_create(cursor_make(capture, sizeof(*capture) + capture->size, false)));
	return true;
}

GByteArray *python_thread_receive(struct python_thread *thread)
{
	LOCK_SCOPE(&thread->lock);
	GByteArray *results = thread->results;

	thread->results = g_byte_array_new();
	return results;
}

bool python_thread_is_idle(struct python_thread *thread)
{
	LOCK_SCOPE(&thread->lock);

	return !thread->queued_size && !thread->results->len;
}
