#include "host/output/drop_listing.h"

#include "host/output/json_values.h"

static json_t *describe(const struct drop *drop)
{
	g_autofree char *reason = drop_explain(drop),
			*unnamed = drop->pid == HOST_PID ? g_strdup("host")
							 : g_strdup_printf("guest/%d", drop->pid);

	return json_pack("{ss si ss so so ss}", "machine", drop->vm_name ? drop->vm_name : unnamed, "pid",
			 drop->pid, "cause", drop_cause_key(drop->cause), "count", json_count(drop->count),
			 "span_ns", json_count(drop->span_ns), "reason", reason);
}

json_t *drops_describe(const GArray *drops, const struct filter *filter)
{
	json_t *list = json_array();

	for (size_t i = 0; i < drops->len; i++) {
		if (drop_is_shown(&g_array_index(drops, struct drop, i), filter))
			json_array_append_new(list, describe(&g_array_index(drops, struct drop, i)));
	}
	return list;
}
