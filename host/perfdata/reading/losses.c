#include "host/perfdata/reading/losses.h"

void losses_init(struct losses *losses)
{
	losses->all = g_array_new(FALSE, FALSE, sizeof(struct loss));
	losses->latest_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t));
}

void losses_deinit(struct losses *losses)
{
	g_array_unref(losses->all);
	g_array_unref(losses->latest_ns);
}

void losses_add(struct losses *losses, uint32_t cpu, uint64_t time_ns)
{
	uint64_t latest_ns = *(uint64_t *)cpu_element(losses->latest_ns, sizeof(uint64_t), cpu);

	g_array_append_vals(losses->all, &(struct loss){ cpu, MIN(latest_ns, time_ns), time_ns }, 1);
	losses_see_record(losses, cpu, time_ns);
}

void losses_add_untold(struct losses *losses)
{
	for (uint32_t place = 1; place < losses->latest_ns->len; place++)
		g_array_append_vals(losses->all,
				    &(struct loss){ place - 1,
						    g_array_index(losses->latest_ns, uint64_t, place),
						    UINT64_MAX },
				    1);
}
