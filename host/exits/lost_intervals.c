#include "host/exits/lost_intervals.h"

void lost_intervals_init(struct lost_intervals *lost, const struct losses *losses)
{
	*lost = (struct lost_intervals){ losses, .coming = g_array_new(FALSE, FALSE, sizeof(struct loss)),
					 .cpu_until_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t)) };
}

void lost_intervals_deinit(struct lost_intervals *lost)
{
	g_array_unref(lost->coming);
	g_array_unref(lost->cpu_until_ns);
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct loss *a = left, *b = right;
	return (a->start_ns < b->start_ns) - (a->start_ns > b->start_ns);
}

G_GNUC_NO_INLINE static void advance(struct lost_intervals *lost, uint64_t now_ns)
{
	const GArray *all = lost->losses->all;

	if (lost->taken < all->len) {
		g_array_append_vals(lost->coming, &g_array_index(all, struct loss, lost->taken),
				    all->len - lost->taken);
		g_array_sort(lost->coming, compare_latest_first);
		lost->taken = all->len;
	}
	for (; lost->coming->len; g_array_set_size(lost->coming, lost->coming->len - 1)) {
		const struct loss *loss = &g_array_index(lost->coming, struct loss, lost->coming->len - 1);
		if (loss->start_ns >= now_ns)
			break;
		uint64_t *until_ns = cpu_element(lost->cpu_until_ns, sizeof(uint64_t), loss->cpu);
		*until_ns = MAX(*until_ns, loss->end_ns);
		/* A loss with no LOST record is entered for every CPU, though most had none. */
		if (loss->end_ns != UINT64_MAX)
			lost->until_ns = MAX(lost->until_ns, loss->end_ns);
	}
}

void lost_intervals_advance(struct lost_intervals *lost, uint64_t now_ns)
{
	if (G_UNLIKELY(lost->losses->all->len))
		advance(lost, now_ns);
}

bool lost_intervals_on_cpu(const struct lost_intervals *lost, uint32_t cpu, uint64_t since_ns)
{
	return cpu_place(cpu) < lost->cpu_until_ns->len &&
	       g_array_index(lost->cpu_until_ns, uint64_t, cpu_place(cpu)) > since_ns;
}
