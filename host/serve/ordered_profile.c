#include "host/serve/ordered_profile.h"

#include "host/base/clock.h"
#include "host/output/pprof/pprof_limits.h"

#include <inttypes.h>

struct ordered_profile {
	struct pprof_profile pprof;
	GPtrArray *pools; /* Of the pipelines whose texts it has. */
	GArray *drops;
	uint64_t wanted_ns, deadline_ns, lost;
};

struct ordered_profile *ordered_profile_create(uint32_t seconds)
{
	struct ordered_profile *profile = g_new(struct ordered_profile, 1);

	*profile = (struct ordered_profile){ .pools = g_ptr_array_new_with_free_func(
						     (GDestroyNotify)text_pool_release),
					     .drops = drop_list_create(),
					     .wanted_ns = seconds * SECOND_NS,
					     .deadline_ns = now_ns() + (seconds + 1) * SECOND_NS };
	pprof_profile_init(&profile->pprof, true, false);
	g_ptr_array_add(profile->pprof.events, g_strdup(DEFAULT_EVENT));
	profile->pprof.start_ns = g_get_real_time() * 1000;
	return profile;
}

void ordered_profile_destroy(struct ordered_profile *profile)
{
	pprof_profile_deinit(&profile->pprof);
	g_ptr_array_unref(profile->pools);
	g_array_unref(profile->drops);
	g_free(profile);
}

void ordered_profile_add(struct ordered_profile *profile, const struct live_interval *interval,
			 const struct filter *filter)
{
	struct report_input input = { NULL, interval->pipeline, &interval->profile };

	if (!profile->pprof.duration_ns)
		profile->pprof.start_ns = g_get_real_time() * 1000 - (int64_t)(now_ns() - interval->start_ns);
	if (!g_ptr_array_find(profile->pools, interval->pool, NULL))
		g_ptr_array_add(profile->pools, g_rc_box_acquire(interval->pool));
	input_summary_init(&input.summary);
	input_summary_fill(&input.summary, &input, filter);
	pprof_profile_add(&profile->pprof, &input);
	input_summary_deinit(&input.summary);
	profile->pprof.duration_ns += (int64_t)interval->elapsed_ns;
	profile->lost += interval->lost;
	for (size_t i = 0; i < interval->drops->len; i++) {
		const struct drop *drop = &g_array_index(interval->drops, struct drop, i);
		if (drop->count)
			drop_list_get(profile->drops, drop->pid, drop->cause)->count += drop->count;
	}
}

bool ordered_profile_is_due(const struct ordered_profile *profile)
{
	return (uint64_t)profile->pprof.duration_ns + SECOND_NS / 2 >= profile->wanted_ns ||
	       now_ns() >= profile->deadline_ns;
}

GBytes *ordered_profile_finish(struct ordered_profile *profile)
{
	g_autofree char *drops = drop_list_summarise(profile->drops);
	char *bytes = NULL;
	size_t size = 0;

	if (profile->lost || *drops)
		g_ptr_array_add(profile->pprof.comments,
				g_strdup_printf("%" PRIu64 " lost%s", profile->lost, drops));
	if (!profile->pprof.duration_ns)
		g_ptr_array_add(profile->pprof.comments, g_strdup("no VM was recorded in this time"));
	pprof_profile_fit(&profile->pprof);
	FILE *out = open_memstream(&bytes, &size);
	if (!out)
		g_error("out of memory for a profile");
	pprof_write(&profile->pprof, out);
	fclose(out);
	return g_bytes_new_with_free_func(bytes, size, free, bytes);
}
