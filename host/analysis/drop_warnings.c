#include "host/analysis/drop_warnings.h"

enum {
	MOST_NAMED_VMS = 3
};

bool drop_is_shown(const struct drop *drop, const struct filter *filter)
{
	return drop->pid == HOST_PID ||
	       (!filter->hide_guests && filter_accepts_vm(filter, drop->vm_name, drop->pid));
}

static void warn_of_drop(const struct drop *drop, const struct warnings *warnings)
{
	g_autofree char *sentence = drop_explain(drop);

	warnings_add(warnings, "%s", sentence);
}

/* @drops have one cause. Their detail is kept only if they share it. */
static void warn_of_sum(const GPtrArray *drops, const struct warnings *warnings)
{
	const struct drop *first = drops->pdata[0];
	g_autofree char *name = g_strdup_printf("%u VMs, which kvmprof info lists", drops->len);
	struct drop sum = { .cause = first->cause, .vm_name = name, .detail = first->detail };

	for (size_t i = 0; i < drops->len; i++) {
		const struct drop *drop = drops->pdata[i];
		sum.count += drop->count;
		sum.span_ns = MAX(sum.span_ns, drop->span_ns);
		if (g_strcmp0(drop->detail, first->detail))
			sum.detail = NULL;
	}
	warn_of_drop(&sum, warnings);
}

void drops_warn(const struct recording *recording, const struct filter *filter,
		const struct warnings *warnings)
{
	for (enum drop_cause cause = 0; cause < DROP_CAUSES; cause++) {
		g_autoptr(GPtrArray) drops = g_ptr_array_new();
		for (size_t i = 0; i < recording->drops->len; i++) {
			struct drop *drop = &g_array_index(recording->drops, struct drop, i);
			if (drop->cause == cause && (cause != DROP_WOKEN || filter->off_cpu) &&
			    drop_is_shown(drop, filter))
				g_ptr_array_add(drops, drop);
		}
		if (drops->len > MOST_NAMED_VMS) {
			warn_of_sum(drops, warnings);
			continue;
		}
		for (size_t i = 0; i < drops->len; i++)
			warn_of_drop(drops->pdata[i], warnings);
	}
}
