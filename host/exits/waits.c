#include "host/exits/waits.h"

enum {
	PREEMPTORS_SEARCHED = 64 /* Bounds the search on a host with many threads. */
};

void preemptors_add(GArray *preemptors, const struct thread *thread, uint64_t ns)
{
	for (size_t i = preemptors->len; i-- && preemptors->len - i <= PREEMPTORS_SEARCHED;) {
		struct preemptor *preemptor = &g_array_index(preemptors, struct preemptor, i);
		if (preemptor->thread == thread) {
			preemptor->ns += ns;
			return;
		}
	}
	g_array_append_vals(preemptors, &(struct preemptor){ thread, ns }, 1);
}

void wait_extend(struct wait *wait, const struct thread *preemptor, uint64_t ns)
{
	g_array_append_vals(wait->preemptors, &(struct preemptor){ preemptor, ns }, 1);
	wait->length_ns += ns;
}

void wait_shorten(struct wait *wait, uint64_t ns, GArray *totals)
{
	guint used = 0;

	wait->start_ns += ns;
	wait->length_ns -= ns;
	while (ns && used < wait->preemptors->len) {
		struct preemptor *preemptor = &g_array_index(wait->preemptors, struct preemptor, used);
		uint64_t part_ns = MIN(ns, preemptor->ns);
		if (totals)
			preemptors_add(totals, preemptor->thread, part_ns);
		ns -= part_ns;
		preemptor->ns -= part_ns;
		used += !preemptor->ns;
	}
	g_array_remove_range(wait->preemptors, 0, used);
}

static int compare_by_cpu_and_start(const void *left, const void *right)
{
	const struct wait *a = *(struct wait *const *)left, *b = *(struct wait *const *)right;

	return a->cpu != b->cpu ? (a->cpu < b->cpu ? -1 : 1)
				: (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static uint64_t length_without(const struct wait *wait, uint64_t tail_ns)
{
	return wait->length_ns - MIN(wait->length_ns, tail_ns);
}

/* What cpu.stat would count if all but each wait's last @tail_ns was throttled. It counts each CPU once. */
static uint64_t counted_ns(const GPtrArray *waits, uint64_t tail_ns)
{
	uint64_t sum_ns = 0, until_ns = 0;

	for (size_t i = 0; i < waits->len; i++) {
		const struct wait *wait = waits->pdata[i];
		bool is_same_cpu = i && wait->cpu == ((const struct wait *)waits->pdata[i - 1])->cpu;
		uint64_t from_ns = is_same_cpu ? MAX(until_ns, wait->start_ns) : wait->start_ns;
		until_ns = MAX(from_ns, wait->start_ns + length_without(wait, tail_ns));
		sum_ns += until_ns - from_ns;
	}
	return sum_ns;
}

/* Each wait is taken to have spent the same time behind other tasks: the least that the counter allows. */
uint64_t waits_throttle(GPtrArray *waits, uint64_t throttled_ns)
{
	uint64_t tail_ns = 0, enough_ns = 0;

	g_ptr_array_sort(waits, compare_by_cpu_and_start);
	for (size_t i = 0; i < waits->len; i++)
		enough_ns = MAX(enough_ns, ((const struct wait *)waits->pdata[i])->length_ns);
	while (tail_ns < enough_ns) {
		uint64_t middle_ns = tail_ns + (enough_ns - tail_ns) / 2;
		if (counted_ns(waits, middle_ns) > throttled_ns)
			tail_ns = middle_ns + 1;
		else
			enough_ns = middle_ns;
	}
	for (size_t i = 0; i < waits->len; i++) {
		struct wait *wait = waits->pdata[i];
		wait->throttled_ns = MAX(wait->throttled_ns, length_without(wait, tail_ns));
	}
	return tail_ns ? 0 : throttled_ns - counted_ns(waits, 0);
}
