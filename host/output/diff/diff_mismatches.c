#include "host/output/diff/diff_mismatches.h"

#include "host/analysis/comparison.h"
#include "host/analysis/overview.h"

#include <inttypes.h>

/* What one side's samples were taken with. Only what the filters have left of it counts. */
struct setup {
	const struct pipeline *pipeline;
	GPtrArray *events; /* Their names, sorted. */
	GArray *shares;
	const struct event *event; /* The first of those. */
	uint64_t samples, in_guests, by_kind[SHARE_IDLE + 1];
};

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static struct setup setup_make(struct report_inputs side)
{
	SCOPED(shares_deinit) struct shares shares;

	shares_init(&shares);
	shares_add(&shares, side.at, ALL_EVENTS);
	struct setup setup = { side.at->pipeline, report_inputs_events(side), shares_sort(&shares) };
	g_ptr_array_sort(setup.events, compare_names);
	for (uint32_t i = 0; !setup.event; i++) {
		if (g_str_equal(pipeline_event(setup.pipeline, i)->name, setup.events->pdata[0]))
			setup.event = pipeline_event(setup.pipeline, i);
	}
	for (size_t i = 0; i < setup.shares->len; i++) {
		const struct share *share = &g_array_index(setup.shares, struct share, i);
		setup.samples += share->total.samples;
		setup.by_kind[share->kind] += share->total.samples;
		setup.in_guests +=
			share->by_mode[MODE_GUEST_KERNEL].samples + share->by_mode[MODE_GUEST_USER].samples;
	}
	return setup;
}

static void setup_deinit(struct setup *setup)
{
	g_ptr_array_unref(setup->events);
	g_array_unref(setup->shares);
}

/* Ends a sentence about the recording. NULL where the recording does not tell. */
typedef const char *trait(const struct setup *setup);

static const char *rate_trait(const struct setup *setup)
{
	const struct perf_event_attr *attr = &setup->event->attr;

	return names_format(setup->pipeline->names,
			    attr->freq ? "has a frequency of %" PRIu64 " Hz" : "has a period of %" PRIu64,
			    (uint64_t)attr->sample_period);
}

static const char *stacks_trait(const struct setup *setup)
{
	const struct perf_event_attr *attr = &setup->event->attr;

	if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
		return "has no call stacks";
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		return "has call stacks by DWARF";
	return attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK ? "has call stacks by LBR"
									: "has call stacks";
}

static const char *tasks_trait(const struct setup *setup)
{
	if (!setup->in_guests)
		return NULL;
	return setup->pipeline->machines->guest_tasks.has_any
		       ? "has guests' processes"
		       : "lacks guests' processes, and so the names of their code";
}

static const char *exits_trait(const struct setup *setup)
{
	return setup->pipeline->exits ? "traced exits, which takes time in the host" : "traced no exits";
}

/* A precise event cannot sample guests. Some kernels give a clock's samples in guests to an event that
 * excludes them. */
static const char *guests_trait(const struct setup *setup)
{
	const struct event *event = setup->event;

	return (event->attr.exclude_guest || event->attr.precise_ip) && !event->guest_samples
		       ? "leaves out guests"
		       : "includes guests";
}

static const char *host_trait(const struct setup *setup)
{
	return setup->event->attr.exclude_host ? "leaves out the host" : "includes the host";
}

static const char *kernel_trait(const struct setup *setup)
{
	return setup->event->attr.exclude_kernel ? "leaves out the kernel" : "includes the kernel";
}

static const char *user_trait(const struct setup *setup)
{
	return setup->event->attr.exclude_user ? "leaves out user code" : "includes user code";
}

static const char *precision_trait(const struct setup *setup)
{
	return setup->event->attr.precise_ip ? "has a precise event" : "has an event that is not precise";
}

/* perf sets "inherit" for every kind of target. */
static bool follows_processes(const struct setup *setup)
{
	return setup->event->attr.enable_on_exec ||
	       (setup->pipeline->recording->format_version && setup->event->attr.inherit);
}

static bool samples_cpus(const struct setup *setup)
{
	return !follows_processes(setup) &&
	       (setup->pipeline->recording->format_version || setup->by_kind[SHARE_IDLE]);
}

static const char *target_trait(const struct setup *setup)
{
	return follows_processes(setup) ? "follows chosen processes"
	       : samples_cpus(setup)	? "samples CPUs"
					: NULL;
}

/* An event that samples whole CPUs has an id for each of them. */
static const char *cpus_trait(const struct setup *setup)
{
	uint32_t online = setup->pipeline->recording->metadata.cpus_online, own = setup->event->ids->len;

	if (!samples_cpus(setup) || !online || !own)
		return NULL;
	return own < online ? names_format(setup->pipeline->names, "covers %u of %u CPUs", own, online)
			    : "covers all CPUs";
}

/* Under 1% of other work is too little to tell a recording of the whole host from one of its VMs. */
static const char *other_work_trait(const struct setup *setup)
{
	uint64_t others = setup->samples - setup->by_kind[SHARE_VM];

	if (follows_processes(setup) || (others && others < setup->samples / 100))
		return NULL;
	return others ? "has the host's time outside VMs" : "has only VMs";
}

static trait *const traits[] = { rate_trait,	  stacks_trait, tasks_trait,  exits_trait,
				 guests_trait,	  host_trait,	kernel_trait, user_trait,
				 precision_trait, target_trait, cpus_trait,   other_work_trait };

static char *join_names(const GPtrArray *names)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < names->len; i++)
		g_string_append_printf(text, "%s%s", i ? "," : "", (const char *)names->pdata[i]);
	return g_string_free(text, FALSE);
}

static void add_lone_vms(const struct setup *setup, const struct setup *other, const char *title,
			 GPtrArray *texts)
{
	g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
	const char *heaviest = NULL;
	size_t count = 0;

	for (size_t i = 0; i < other->shares->len; i++)
		g_hash_table_add(shared, (void *)g_array_index(other->shares, struct share, i).name);
	for (size_t i = 0; i < setup->shares->len; i++) {
		const struct share *share = &g_array_index(setup->shares, struct share, i);
		if (share->kind == SHARE_VM && !g_hash_table_contains(shared, share->name) && !count++)
			heaviest = share->name;
	}
	if (count == 1)
		g_ptr_array_add(texts, g_strdup_printf("only %s has samples of the VM %s", title, heaviest));
	else if (count)
		g_ptr_array_add(texts, g_strdup_printf("only %s has samples of the VM %s and of %zu more",
						       title, heaviest, count - 1));
}

GPtrArray *diff_mismatches(const struct report *report)
{
	SCOPED(setup_deinit) struct setup before = setup_make(side_of(report->inputs, BEFORE));
	SCOPED(setup_deinit) struct setup after = setup_make(side_of(report->inputs, AFTER));
	const char *before_title = report->inputs.at[BEFORE].title,
		   *after_title = report->inputs.at[AFTER].title;
	g_autofree char *before_events = join_names(before.events), *after_events = join_names(after.events);
	GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);

	if (!g_str_equal(before_events, after_events))
		g_ptr_array_add(texts, g_strdup_printf("not recorded alike: these are samples of different "
						       "events: %s and %s",
						       before_events, after_events));
	for (size_t i = 0; i < G_N_ELEMENTS(traits); i++) {
		const char *was = traits[i](&before), *is = traits[i](&after);
		if (was && is && !g_str_equal(was, is))
			g_ptr_array_add(texts, g_strdup_printf("not recorded alike: %s %s, but %s %s",
							       before_title, was, after_title, is));
	}
	add_lone_vms(&before, &after, before_title, texts);
	add_lone_vms(&after, &before, after_title, texts);
	return texts;
}

GPtrArray *diff_warnings(const struct report *report)
{
	GPtrArray *texts = diff_mismatches(report);

	g_ptr_array_extend_and_steal(texts, report_inputs_caveats(report->inputs, true));
	return texts;
}
