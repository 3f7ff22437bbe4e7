#include "guest/linux/threads/wait_sampler.h"

#include "guest/linux/threads/thread_layout.h"
#include "host/base/clock.h"

enum {
	SLOTS_A_SECOND = SECOND_NS / WAIT_SLOT_NS,
	RECENT_SLOTS = SLOTS_A_SECOND, /* A thread that has run within so many is read at each look. */
	QUIET_THREADS_A_LOOK = 32,
	THREADS_AT_ONCE = 32, /* The later that a stack is read, the likelier its thread has woken. */
	REST_FACTOR = 4,
};

struct watched {
	GList link; /* In one of the sampler's queues. */
	bool is_recent;
	struct task_state state;
	uint64_t seen_slot, changed_slot;
	struct page_hints hints;

	/* The wait that it is in. */
	enum wait_kind kind;
	bool has_woken;
	uint64_t slots; /* Those that are not given yet. */
	GBytes *chain;
};

struct wait_sampler {
	const struct thread_tools *tools;
	GHashTable *threads; /* struct watched, by gva. */
	GQueue recent, quiet;
	uint64_t slot; /* Of the last look, or 0. */
	uint64_t slots; /* Since the look before it. */
	uint64_t total_forks, rest_until_ns;
	struct blocked_thread blocked;
};

static void watched_destroy(void *pointer)
{
	g_bytes_unref(((struct watched *)pointer)->chain);
	g_free(pointer);
}

static void give(const struct wait_sampler *sampler, struct watched *thread)
{
	for (uint64_t slots; thread->kind && (slots = MIN(thread->slots, MOST_WAIT_SLOTS));
	     thread->slots -= slots) {
		struct wait_result result = { slots * WAIT_SLOT_NS, thread->kind, thread->has_woken };
		guest_put_result(sampler->tools->guest, RESULT_WAIT, &result, sizeof(result),
				 g_bytes_get_data(thread->chain, NULL), g_bytes_get_size(thread->chain));
	}
	thread->slots = 0;
}

static void enqueue(struct wait_sampler *sampler, struct watched *thread)
{
	thread->is_recent = thread->changed_slot && sampler->slot < thread->changed_slot + RECENT_SLOTS;
	g_queue_push_tail_link(thread->is_recent ? &sampler->recent : &sampler->quiet, &thread->link);
}

static void dequeue(struct wait_sampler *sampler, struct watched *thread)
{
	g_queue_unlink(thread->is_recent ? &sampler->recent : &sampler->quiet, &thread->link);
}

static void forget(struct wait_sampler *sampler, struct watched *thread)
{
	give(sampler, thread);
	dequeue(sampler, thread);
	g_hash_table_remove(sampler->threads, GSIZE_TO_POINTER(thread->state.task.gva));
}

/* As a sample does, what is seen stands for all the time since the last look. */
static void begin_wait(struct wait_sampler *sampler, struct watched *thread, const struct task_state *state,
		       enum stack_depth depth)
{
	struct blocked_thread *blocked = &sampler->blocked;

	give(sampler, thread);
	g_clear_pointer(&thread->chain, g_bytes_unref);
	thread->state = *state;
	thread->seen_slot = sampler->slot;
	thread->changed_slot = depth == DEPTH_WHOLE || state->state == 'R' || state->state == 'D'
				       ? MAX(sampler->slot, 1)
				       : 0;
	thread->kind = WAITS_FOR_NOTHING;
	if (state->is_on_cpu || state->state == 'Z')
		return;
	blocked_thread_read(sampler->tools, state, depth, &thread->hints, blocked);
	thread->kind = blocked->kind;
	thread->has_woken = blocked->has_woken;
	thread->slots = sampler->slots;
	thread->chain = g_bytes_new(blocked->chain.words, blocked->chain.count * sizeof(uint64_t));
}

/*
 * With @clocks, the threads were there before the recording, and those that have not lately run may be
 * idle.
 */
static void add_threads(struct wait_sampler *sampler, const GArray *states, const GArray *clocks)
{
	for (size_t i = 0; i < states->len && g_hash_table_size(sampler->threads) < MOST_GUEST_THREADS; i++) {
		uint64_t gva = g_array_index(states, struct task_state, i).task.gva;
		struct task_state state = task_state_read(sampler->tools->reader, gva);
		struct watched *thread = g_hash_table_lookup(sampler->threads, GSIZE_TO_POINTER(gva));
		if (!state.task.gva || state.state == 'X')
			continue;
		if (thread)
			forget(sampler, thread);
		thread = g_new0(struct watched, 1);
		thread->link.data = thread;
		g_hash_table_insert(sampler->threads, GSIZE_TO_POINTER(gva), thread);
		begin_wait(sampler, thread, &state,
			   clocks && task_state_waited_ns(clocks, &state) > SECOND_NS ? DEPTH_UNLESS_IDLE
										      : DEPTH_WHOLE);
		enqueue(sampler, thread);
	}
}

struct wait_sampler *wait_sampler_create(const struct thread_tools *tools)
{
	struct wait_sampler *sampler = g_new0(struct wait_sampler, 1);
	g_autoptr(GArray) states = g_array_new(FALSE, FALSE, sizeof(struct task_state));
	g_autoptr(GArray) clocks = task_clocks_read(tools->reader);

	sampler->tools = tools;
	sampler->threads = g_hash_table_new_full(NULL, NULL, NULL, watched_destroy);
	page_walker_flush(&tools->reader->kernel_space);
	if (!task_list_read(tools->reader, states))
		warnings_add(&tools->guest->warnings, "its list of threads could not be read to the end, so "
						      "some waits are missing");
	add_threads(sampler, states, clocks);
	return sampler;
}

static void give_all(struct wait_sampler *sampler)
{
	const GQueue *queues[] = { &sampler->recent, &sampler->quiet };

	for (size_t i = 0; i < G_N_ELEMENTS(queues); i++) {
		for (const GList *link = queues[i]->head; link; link = link->next)
			give(sampler, link->data);
	}
}

void wait_sampler_destroy(struct wait_sampler *sampler)
{
	give_all(sampler);
	g_hash_table_unref(sampler->threads);
	g_free(sampler);
}

/* Returns whether it has run since it was last seen. It may be freed. */
static bool update(struct wait_sampler *sampler, struct watched *thread, const struct task_state *state)
{
	if (!state->task.gva || state->start_time != thread->state.start_time || state->state == 'X') {
		forget(sampler, thread);
		return true;
	}
	bool has_stayed = task_state_has_stayed(&thread->state, state) && state->state == thread->state.state;
	if (has_stayed) {
		thread->slots += sampler->slot - thread->seen_slot;
		thread->seen_slot = sampler->slot;
		if (thread->slots >= (wait_kind_is_idle(thread->kind) ? MOST_WAIT_SLOTS : SLOTS_A_SECOND))
			give(sampler, thread);
	} else {
		begin_wait(sampler, thread, state, DEPTH_WHOLE);
	}
	dequeue(sampler, thread);
	enqueue(sampler, thread);
	return !has_stayed;
}

/* Only a thread that has run can have made another. @makers gets the signal_gva of each that may have. */
static void update_all(struct wait_sampler *sampler, const GPtrArray *due, bool may_have_forked,
		       GArray *makers)
{
	for (size_t done = 0, count; (count = MIN(due->len - done, THREADS_AT_ONCE)); done += count) {
		struct watched **threads = (struct watched **)due->pdata + done;
		struct task_state states[THREADS_AT_ONCE];
		uint64_t gvas[THREADS_AT_ONCE];
		for (size_t i = 0; i < count; i++)
			gvas[i] = threads[i]->state.task.gva;
		task_states_read(sampler->tools->reader, gvas, count, states);
		for (size_t i = 0; i < count; i++) {
			uint64_t signal_gva = threads[i]->state.signal_gva;
			if (update(sampler, threads[i], &states[i]) && may_have_forked)
				g_array_append_val(makers, signal_gva);
		}
	}
}

static bool is_watched(void *sampler, const struct task_state *state)
{
	const struct watched *thread = g_hash_table_lookup(((struct wait_sampler *)sampler)->threads,
							   GSIZE_TO_POINTER(state->task.gva));

	return thread && thread->state.start_time == state->start_time;
}

static void find_new_threads(struct wait_sampler *sampler, const GArray *makers)
{
	g_autoptr(GArray) states = g_array_new(FALSE, FALSE, sizeof(struct task_state));
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < makers->len; i++) {
		uint64_t signal_gva = g_array_index(makers, uint64_t, i);
		if (!g_hash_table_add(done, GSIZE_TO_POINTER(signal_gva)))
			continue;
		/* Forgetting the count of forks makes the next look walk the processes again. */
		if (!task_list_read_new(sampler->tools->reader, signal_gva,
					(struct known_tasks){ is_watched, sampler },
					g_array_set_size(states, 0)) &&
		    !signal_gva)
			sampler->total_forks = 0;
		add_threads(sampler, states, NULL);
	}
}

static void start_clock(struct wait_sampler *sampler, uint64_t slot)
{
	const GQueue *queues[] = { &sampler->recent, &sampler->quiet };

	sampler->slot = slot;
	for (size_t i = 0; i < G_N_ELEMENTS(queues); i++) {
		for (const GList *link = queues[i]->head; link; link = link->next) {
			struct watched *thread = link->data;
			thread->seen_slot = slot;
			thread->changed_slot = thread->changed_slot ? slot : 0;
		}
	}
}

static GPtrArray *list_first(const GQueue *queue, guint most)
{
	GPtrArray *threads = g_ptr_array_new();

	for (const GList *link = queue->head; link && threads->len < most; link = link->next)
		g_ptr_array_add(threads, link->data);
	return threads;
}

void wait_sampler_look(struct wait_sampler *sampler, uint64_t time_ns, bool is_last)
{
	struct linux_reader *reader = sampler->tools->reader;
	const struct link *link = sampler->tools->guest->link;
	g_autoptr(GArray) makers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint64_t slot = MAX(time_ns / WAIT_SLOT_NS, sampler->slot), start_ns = link->now_ns;

	if (!sampler->slot)
		start_clock(sampler, slot);
	if (!is_last && (slot == sampler->slot || start_ns < sampler->rest_until_ns))
		return;
	sampler->slots = slot - sampler->slot;
	sampler->slot = slot;
	page_walker_flush(&reader->kernel_space);
	uint64_t total_forks = linux_reader_word(reader, reader->info->threads->total_forks_gva);
	bool has_forked = !total_forks || total_forks != sampler->total_forks;
	sampler->total_forks = total_forks;
	g_autoptr(GPtrArray) recent = list_first(&sampler->recent, G_MAXUINT);
	g_autoptr(GPtrArray) quiet = list_first(&sampler->quiet, is_last ? G_MAXUINT : QUIET_THREADS_A_LOOK);
	g_array_append_vals(makers, &(uint64_t){ 0 }, has_forked);
	update_all(sampler, recent, has_forked, makers);
	update_all(sampler, quiet, true, makers);
	find_new_threads(sampler, makers);
	/* Reading a new program makes one look slow, and is no reason to leave out the next ones. */
	sampler->rest_until_ns = link->now_ns + MIN(REST_FACTOR * (link->now_ns - start_ns),
						    MAX(sampler->slots, 2) * 2 * WAIT_SLOT_NS);
	if (is_last)
		give_all(sampler);
}
