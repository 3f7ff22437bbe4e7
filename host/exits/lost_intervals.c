#include "host/exits/lost_intervals.h"

void lost_intervals_init(struct lost_intervals *spots, const struct losses *losses)
{
	*spots = (struct lost_intervals){ losses, .coming = g_array_new(FALSE, FALSE, sizeof(struct loss)),
					  .cpu_until_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t)) };
}

void lost_intervals_deinit(struct lost_intervals *spots)
{
	g_array_unref(spots->coming);
	g_array_unref(spots->cpu_until_ns);
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct loss *a = left, *b = right;
	return (a->start_ns < b->start_ns) - (a->start_ns > b->start_ns);
}

void lost_intervals_advance(struct lost_intervals *spots, uint64_t now_ns)
{
	const GArray *all = spots->losses->all;

	if (spots->taken < all->len) {
		g_array_append_vals(spots->coming, &g_array_index(all, struct loss, spots->taken),
				    all->len - spots->taken);
		g_array_sort(spots->coming, compare_latest_first);
		spots->taken = all->len;
	}
	for (; spots->coming->len; g_array_set_size(spots->coming, spots->coming->len - 1)) {
		const struct loss *loss = &g_array_index(spots->coming, struct loss, spots->coming->len - 1);
		if (loss->start_ns >= now_ns)
			break;
		uint64_t *until_ns = cpu_element(spots->cpu_until_ns, sizeof(uint64_t), loss->cpu);
		*until_ns = MAX(*until_ns, loss->end_ns);
		/* An untold loss is laid on every CPU, though most had none. */
		if (loss->end_ns != UINT64_MAX)
			spots->until_ns = MAX(spots->until_ns, loss->end_ns);
	}
}

bool lost_intervals_on_cpu(const struct lost_intervals *spots, uint32_t cpu, uint64_t since_ns)
{
	return cpu_place(cpu) < spots->cpu_until_ns->len &&
	       g_array_index(spots->cpu_until_ns, uint64_t, cpu_place(cpu)) > since_ns;
}
