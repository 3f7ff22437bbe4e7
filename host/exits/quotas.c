#include "host/exits/quotas.h"

#include "host/base/clock.h"
#include "host/base/text.h"
#include "host/perfdata/notes/quota_notes.h"

#define LONGEST_THROTTLE_NS (5 * SECOND_NS)
#define LONGEST_UNREAD_NS (60 * SECOND_NS) /* With no reading for this long, the file was cut. */

struct held_wait {
	struct wait wait;
	struct waiter waiter;
	bool is_open, is_proved;
};

static void cgroup_destroy(void *pointer)
{
	struct quota_cgroup *cgroup = pointer;

	g_ptr_array_unref(cgroup->ended);
	g_ptr_array_unref(cgroup->open);
	g_free(cgroup);
}

static void held_wait_clear(void *pointer)
{
	g_array_unref(((struct held_wait *)pointer)->wait.preemptors);
}

static void thread_destroy(void *pointer)
{
	struct quota_thread *thread = pointer;

	g_ptr_array_unref(thread->cgroups);
	g_array_unref(thread->held);
	g_free(thread);
}

void quotas_init(struct quotas *quotas, GStringChunk *strings, struct wait_sink sink)
{
	*quotas = (struct quotas){ strings, sink, g_hash_table_new_full(NULL, NULL, NULL, cgroup_destroy),
				   g_hash_table_new_full(NULL, NULL, NULL, thread_destroy) };
}

void quotas_deinit(struct quotas *quotas)
{
	g_hash_table_unref(quotas->threads);
	g_hash_table_unref(quotas->cgroups);
}

struct quota_thread *quotas_find(const struct quotas *quotas, int32_t tid)
{
	return g_hash_table_lookup(quotas->threads, GINT_TO_POINTER(tid));
}

static struct held_wait *held_at(const struct quota_thread *thread, size_t index)
{
	return &g_array_index(thread->held, struct held_wait, index);
}

static struct held_wait *open_wait(const struct quota_thread *thread)
{
	struct held_wait *last = thread->held->len ? held_at(thread, thread->held->len - 1) : NULL;

	return last && last->is_open ? last : NULL;
}

static void release(const struct quotas *quotas, struct held_wait *held, enum wait_cause cause, uint64_t ns)
{
	if (!ns)
		return;
	quotas->sink.take(quotas->sink.context, held->waiter.owner, cause, held->wait.start_ns, ns);
	wait_shorten(&held->wait, ns, cause == WAIT_BEHIND_TASKS ? held->waiter.preemptors : NULL);
}

/* An open wait keeps its last @kept_ns, since a later reading of cpu.stat may count them. */
static void release_thread(const struct quotas *quotas, struct quota_thread *thread, enum wait_cause rest,
			   uint64_t kept_ns)
{
	for (size_t i = 0; i < thread->held->len; i++) {
		struct held_wait *held = held_at(thread, i);
		struct wait *wait = &held->wait;
		release(quotas, held, WAIT_THROTTLED, held->is_proved ? wait->length_ns : wait->throttled_ns);
		wait->throttled_ns = 0;
		release(quotas, held, rest,
			wait->length_ns - (held->is_open ? MIN(wait->length_ns, kept_ns) : 0));
	}
	g_array_remove_range(thread->held, 0, thread->held->len - (open_wait(thread) != NULL));
}

static void release_unread(const struct quotas *quotas, struct quota_thread *thread)
{
	bool may_be_throttled = false;

	for (size_t i = 0; i < thread->cgroups->len; i++) {
		const struct quota_cgroup *cgroup = thread->cgroups->pdata[i];
		may_be_throttled |= !cgroup->has_counters || cgroup->nr_throttled;
	}
	release_thread(quotas, thread, may_be_throttled ? WAIT_UNKNOWN : WAIT_BEHIND_TASKS, 0);
}

void quotas_hold(struct quotas *quotas, struct quota_thread *thread, struct waiter waiter, uint32_t cpu,
		 uint64_t start_ns, struct preemptor preemptor)
{
	if (thread->held->len && start_ns > held_at(thread, 0)->wait.start_ns + LONGEST_UNREAD_NS)
		release_unread(quotas, thread);
	if (!open_wait(thread)) {
		struct held_wait held = { { cpu, start_ns,
					    .preemptors = g_array_new(FALSE, FALSE, sizeof(preemptor)) },
					  waiter,
					  .is_open = true };
		g_array_append_val(thread->held, held);
	}
	wait_extend(&open_wait(thread)->wait, preemptor.thread, preemptor.ns);
}

void quota_thread_end_wait(struct quota_thread *thread, bool cpu_idled)
{
	struct held_wait *held = open_wait(thread);

	if (held) {
		held->is_open = false;
		held->is_proved = cpu_idled;
	}
}

void quotas_finish(struct quotas *quotas)
{
	GHashTableIter threads;

	g_hash_table_iter_init(&threads, quotas->threads);
	for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
		release_unread(quotas, thread);
}

static int compare_likeliest_first(const void *left, const void *right)
{
	const struct held_wait *a = *(struct held_wait *const *)left, *b = *(struct held_wait *const *)right;

	if (a->is_proved != b->is_proved)
		return b->is_proved - a->is_proved;
	return (a->wait.length_ns < b->wait.length_ns) - (a->wait.length_ns > b->wait.length_ns);
}

/* Throttling lasts until the quota's period ends, so a thread has one throttled wait for each period. */
static void offer_waits(struct quota_thread *thread)
{
	struct held_wait *open = open_wait(thread);
	g_autoptr(GPtrArray) ended = g_ptr_array_new();
	uint64_t most_ns = 0;

	for (size_t i = 0; i < thread->held->len - (open != NULL); i++)
		g_ptr_array_add(ended, held_at(thread, i));
	g_ptr_array_sort(ended, compare_likeliest_first);
	for (size_t c = 0; c < thread->cgroups->len; c++) {
		struct quota_cgroup *cgroup = thread->cgroups->pdata[c];
		if (!cgroup->new_ns)
			continue;
		for (size_t i = 0; i < MIN(ended->len, MAX(cgroup->new_periods, 1)); i++)
			g_ptr_array_add(cgroup->ended, &((struct held_wait *)ended->pdata[i])->wait);
		if (open)
			g_ptr_array_add(cgroup->open, &open->wait);
		thread->throttler = cgroup->new_ns > most_ns ? cgroup : thread->throttler;
		most_ns = MAX(most_ns, cgroup->new_ns);
	}
}

/* A thread that overran its quota stays throttled for several periods, and nr_throttled counts each. */
static uint64_t longest_uncounted_ns(const struct quota_thread *thread)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < thread->cgroups->len; i++) {
		const struct quota_cgroup *cgroup = thread->cgroups->pdata[i];
		ns = MAX(ns, cgroup->new_periods ? LONGEST_THROTTLE_NS : 2 * cgroup->period_ns);
	}
	return ns;
}

/*
 * An open wait may still be throttled, which cpu.stat has not counted yet. So it gets only the throttled time
 * that the ended waits leave.
 */
static void share_reading(struct quotas *quotas)
{
	GHashTableIter iter;
	void *value;

	for (g_hash_table_iter_init(&iter, quotas->threads); g_hash_table_iter_next(&iter, NULL, &value);) {
		if (((struct quota_thread *)value)->held->len)
			offer_waits(value);
	}
	for (g_hash_table_iter_init(&iter, quotas->cgroups); g_hash_table_iter_next(&iter, NULL, &value);) {
		struct quota_cgroup *cgroup = value;
		waits_throttle(cgroup->open, waits_throttle(cgroup->ended, cgroup->new_ns));
		g_ptr_array_set_size(cgroup->ended, 0);
		g_ptr_array_set_size(cgroup->open, 0);
	}
	for (g_hash_table_iter_init(&iter, quotas->threads); g_hash_table_iter_next(&iter, NULL, &value);)
		release_thread(quotas, value, WAIT_BEHIND_TASKS, longest_uncounted_ns(value));
	for (g_hash_table_iter_init(&iter, quotas->cgroups); g_hash_table_iter_next(&iter, NULL, &value);)
		((struct quota_cgroup *)value)->new_periods = ((struct quota_cgroup *)value)->new_ns = 0;
}

/* A cgroup's first reading says nothing of the waits before it, unless it has never been throttled. */
static void release_before_first_reading(const struct quotas *quotas, GHashTable *throttled_before)
{
	GHashTableIter threads;

	g_hash_table_iter_init(&threads, quotas->threads);
	for (void *value; g_hash_table_iter_next(&threads, NULL, &value);) {
		struct quota_thread *thread = value;
		for (size_t i = 0; i < thread->cgroups->len; i++) {
			if (g_hash_table_contains(throttled_before, thread->cgroups->pdata[i]))
				release_thread(quotas, thread, WAIT_UNKNOWN, UINT64_MAX);
		}
	}
}

static void apply_counters(struct quotas *quotas, struct cursor *cur)
{
	g_autoptr(GHashTable) throttled_before = g_hash_table_new(NULL, NULL);

	for (struct quota_counters read; quota_counters_note_next(cur, &read);) {
		struct quota_cgroup *cgroup =
			g_hash_table_lookup(quotas->cgroups, GUINT_TO_POINTER(read.cgroup));
		uint64_t nr_throttled = read.nr_throttled, throttled_ns = read.throttled_ns;
		if (!cgroup)
			continue;
		if (cgroup->has_counters) {
			cgroup->new_periods = nr_throttled - MIN(nr_throttled, cgroup->nr_throttled);
			cgroup->new_ns = throttled_ns - MIN(throttled_ns, cgroup->throttled_ns);
		} else if (nr_throttled) {
			g_hash_table_add(throttled_before, cgroup);
		}
		cgroup->has_counters = true;
		cgroup->nr_throttled = nr_throttled;
		cgroup->throttled_ns = throttled_ns;
	}
	if (g_hash_table_size(throttled_before))
		release_before_first_reading(quotas, throttled_before);
	share_reading(quotas);
}

/* Creates the cgroup if need be: a thread's note can be dated before its cgroup's. */
static struct quota_cgroup *get_cgroup(struct quotas *quotas, uint32_t number)
{
	struct quota_cgroup *cgroup = g_hash_table_lookup(quotas->cgroups, GUINT_TO_POINTER(number));

	if (!cgroup) {
		cgroup = g_new(struct quota_cgroup, 1);
		*cgroup = (struct quota_cgroup){ .ended = g_ptr_array_new(), .open = g_ptr_array_new() };
		g_hash_table_insert(quotas->cgroups, GUINT_TO_POINTER(number), cgroup);
	}
	return cgroup;
}

static void apply_cgroup(struct quotas *quotas, struct cursor *cur)
{
	struct quota_cgroup_note noted = quota_cgroup_note_read(cur);
	struct quota_cgroup *cgroup = get_cgroup(quotas, noted.number);

	cgroup->quota_ns = noted.quota_ns;
	cgroup->period_ns = noted.period_ns;
	cgroup->path = text_intern(quotas->strings, noted.path);
}

static void apply_thread(struct quotas *quotas, struct cursor *cur)
{
	int32_t tid = quota_thread_note_read_tid(cur);
	struct quota_thread *thread = quotas_find(quotas, tid);

	if (!thread) {
		thread = g_new(struct quota_thread, 1);
		*thread = (struct quota_thread){ g_ptr_array_new(),
						 g_array_new(FALSE, FALSE, sizeof(struct held_wait)) };
		g_array_set_clear_func(thread->held, held_wait_clear);
		g_hash_table_insert(quotas->threads, GINT_TO_POINTER(tid), thread);
	}
	uint32_t number;
	bool has_quota = quota_thread_note_next(cur, &number);
	if (!has_quota)
		release_unread(quotas, thread);
	g_ptr_array_set_size(thread->cgroups, 0);
	for (; has_quota; has_quota = quota_thread_note_next(cur, &number))
		g_ptr_array_add(thread->cgroups, get_cgroup(quotas, number));
}

void quotas_apply(struct quotas *quotas, const struct note *note)
{
	struct cursor cur;

	switch (quota_note_open(note, &cur)) {
	case QUOTA_NOTE_CGROUP:
		apply_cgroup(quotas, &cur);
		break;
	case QUOTA_NOTE_THREAD:
		apply_thread(quotas, &cur);
		break;
	case QUOTA_NOTE_COUNTERS:
		apply_counters(quotas, &cur);
		break;
	default:
		break;
	}
}
