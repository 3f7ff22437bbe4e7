#include "guest/worker/worker.h"

#include "guest/runtimes/runtimes.h"
#include "guest/unwind/user_stacks.h"
#include "guest/worker/confine.h"
#include "guest/worker/link_socket.h"
#include "guest/worker/matcher.h"
#include "host/base/clock.h"

#include <sys/prctl.h>

#define SAMPLE_DELAY_NS SECOND_NS /* The kernel writes a sample this soon after its capture. */

struct worker {
	struct guest guest;
	GPtrArray *states; /* For each of guest_systems. */
	struct matcher matcher;
	uint64_t last_poll_ns; /* However slow the recorder is, it reads its samples between two polls. */
	struct chain chain;
};

/* Calls a method of each system that has it. */
#define TELL_SYSTEMS(worker, method, ...)                                                    \
	for (size_t i = 0; guest_systems[i]; i++) {                                          \
		if (guest_systems[i]->method)                                                \
			guest_systems[i]->method((worker)->states->pdata[i], ##__VA_ARGS__); \
	}

static void observe(struct worker *worker, struct observation *observation)
{
	for (size_t i = 0; guest_systems[i] && !observation->system; i++) {
		observation->state = worker->states->pdata[i];
		if (guest_systems[i]->observe(observation->state, observation))
			observation->system = guest_systems[i];
	}
}

/* Returns why the chain has neither stack nor task, or 0. */
static enum drop_cause unwind_observation(const struct observation *observation, uint64_t ip,
					  uint16_t *cpumode, struct chain *chain)
{
	uint32_t flags = observation->capture.flags;

	if (flags & CAPTURE_ENCRYPTED)
		return DROP_ENCRYPTED;
	if (flags & CAPTURE_NESTED && !(observation->system && observation->system->is_test_program))
		chain_add(chain, CONTEXT_NESTED);
	else if (!observation->system)
		return DROP_NO_KERNEL;
	else if (address_is_marker(ip))
		chain_add(chain, CONTEXT_CUT);
	else
		return observation->system->unwind(observation->state, observation, ip, cpumode, chain);
	return 0;
}

/* @observation is NULL for a sample that has none. */
static void put_chain(struct worker *worker, enum result_kind kind, const struct guest_sample *sample,
		      const struct observation *observation)
{
	struct chain_result result = { sample->cpumode,
				       .drop_cause = sample->follows_loss ? DROP_BESIDE_LOSS : DROP_BEHIND };
	struct chain *chain = &worker->chain;

	chain->count = 0;
	if (observation) {
		result.is_test_program = observation->system && observation->system->is_test_program;
		result.drop_cause = unwind_observation(observation, sample->ip, &result.cpumode, chain);
	}
	if (result.drop_cause && !chain->count) {
		chain_add_uncaptured(chain, cpumode_marker(result.cpumode), sample->ip, sample->is_nested);
	} else if (observation && observation->task) {
		chain_add(chain, CONTEXT_TASK);
		chain_add(chain, observation->task);
	}
	guest_put_result(&worker->guest, kind, &result, sizeof(result), chain->words,
			 chain->count * sizeof(*chain->words));
}

static void take_capture(struct worker *worker, struct cursor bytes)
{
	struct observation *observation = observation_create(bytes);

	if (!observation)
		return;
	observe(worker, observation);
	if (!(observation->capture.flags & CAPTURE_AT_EXIT)) {
		matcher_add(&worker->matcher, observation);
		return;
	}
	struct guest_sample exit = { observation->capture.ip, .cpumode = PERF_RECORD_MISC_GUEST_KERNEL };
	if (observation->system && observation->system->add_exit)
		observation->system->add_exit(observation->state, observation);
	if (!(observation->capture.flags & CAPTURE_NOTABLE))
		put_chain(worker, RESULT_EXIT_CHAIN, &exit, observation);
	observation_destroy(observation);
}

static void take_sample(struct worker *worker, struct message *message)
{
	struct guest_sample sample;

	if (!cursor_copy(&message->payload, &sample, sizeof(sample)))
		return;
	if (!sample.is_nested)
		TELL_SYSTEMS(worker, add_sample, message->time_ns, &sample)
	struct observation *observation = matcher_take(&worker->matcher, message->time_ns, &sample);
	if (sample.wants_chain)
		put_chain(worker, RESULT_CHAIN, &sample, observation);
	observation_destroy(observation);
}

static void take_order(struct worker *worker, const struct message *message)
{
	switch (message->kind) {
	case INPUT_DISKS:
		user_stacks_allow_disks(worker->guest.user_stacks);
		break;
	case INPUT_CODE:
		TELL_SYSTEMS(worker, save_code, message->payload)
		break;
	case INPUT_FILES:
		TELL_SYSTEMS(worker, give_files)
		break;
	case INPUT_THREADS:
		TELL_SYSTEMS(worker, give_threads, cursor_peek_u32(&message->payload, 0, 0))
		break;
	case INPUT_END:
		TELL_SYSTEMS(worker, look_at_waits, message->time_ns, true)
		break;
	}
}

/*
 * Captures come first, so that a process's maps are read before it ends. A poll follows the samples, which
 * date a reboot that it may find; a worker that is behind makes only the last.
 */
static void take_inputs(struct worker *worker, struct cursor inputs)
{
	uint64_t poll_ns = 0, waits_ns = 0;
	struct message message;

	for (struct cursor cur = inputs; message_next(&cur, &message);) {
		if (message.kind == INPUT_CAPTURE)
			take_capture(worker, message.payload);
		else if (message.kind == INPUT_POLL)
			poll_ns = message.time_ns;
		else if (message.kind == INPUT_WAITS)
			waits_ns = message.time_ns;
		else if (message.kind == INPUT_END)
			user_stacks_hurry(worker->guest.user_stacks, message.time_ns);
	}
	for (struct cursor cur = inputs; message_next(&cur, &message);) {
		if (message.kind == INPUT_SAMPLE)
			take_sample(worker, &message);
	}
	if (waits_ns)
		TELL_SYSTEMS(worker, look_at_waits, waits_ns, false)
	if (poll_ns) {
		guest_send_results(&worker->guest);
		matcher_forget(&worker->matcher,
			       worker->last_poll_ns - MIN(worker->last_poll_ns, SAMPLE_DELAY_NS));
		worker->last_poll_ns = poll_ns;
		TELL_SYSTEMS(worker, poll, poll_ns)
		user_stacks_poll(worker->guest.user_stacks);
	}
	for (struct cursor cur = inputs; message_next(&cur, &message);)
		take_order(worker, &message);
}

static void work(struct worker *worker)
{
	struct guest *guest = &worker->guest;

	for (bool has_work = false;;) {
		struct request request = { ASK_INPUTS,
					   { has_work, user_stacks_waiting(guest->user_stacks) } };
		struct cursor answer;
		if (error_discard(link_ask(guest->link, request, &answer)))
			return;
		GByteArray *inputs = TAKE(guest->link->last.payload); /* The next request would reuse it. */
		take_inputs(worker, answer);
		g_byte_array_unref(inputs);
		has_work = user_stacks_advance(guest->user_stacks);
		guest_send_results(guest);
	}
}

void worker_run(struct link *link, int spool_fd)
{
	g_autofree struct worker *worker = g_new0(struct worker, 1);
	g_autoptr(GPtrArray) states = worker->states = g_ptr_array_new();

	if (error_discard(guest_init(&worker->guest, link)))
		return;
	worker->guest.user_stacks = user_stacks_create(&worker->guest, spool_fd);
	worker->guest.runtimes = runtimes_create(&worker->guest);
	for (size_t i = 0; guest_systems[i]; i++)
		g_ptr_array_add(states, guest_systems[i]->create(&worker->guest));
	work(worker);
	matcher_deinit(&worker->matcher);
	TELL_SYSTEMS(worker, destroy)
	runtimes_destroy(worker->guest.runtimes);
	user_stacks_destroy(worker->guest.user_stacks);
	guest_deinit(&worker->guest);
}

void worker_main(void)
{
	struct link link = { link_socket_exchange };

	prctl(PR_SET_NAME, "kvmprof-worker");
	closefrom(WORKER_SPOOL + 1);
	struct error *err = worker_confine(WORKER_MEMORY_LIMIT);
	if (err) {
		GByteArray *results = g_byte_array_new();
		message_put(results, RESULT_WARNING, 0, error_message(err), strlen(error_message(err)) + 1,
			    NULL, 0);
		error_destroy(link_ask(
			&link, (struct request){ TELL_RESULTS, { 0 }, results->data, results->len }, NULL));
		_exit(1);
	}
	worker_run(&link, WORKER_SPOOL);
	_exit(0);
}
