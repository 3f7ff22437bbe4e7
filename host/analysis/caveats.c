#include "host/analysis/caveats.h"

#include "host/analysis/drop_warnings.h"
#include "host/arch/arch.h"
#include "host/base/text.h"

static bool has_vm(const struct machines *machines)
{
	for (size_t i = 0; i < machines->all->len; i++) {
		if (((const struct machine *)machines->all->pdata[i])->hypervisor)
			return true;
	}
	return false;
}

/* Records that perf inject has merged in count too, though they have a host's modes. */
static bool has_guest_samples(const struct event_list *events)
{
	for (uint32_t i = 0; i < events->events->len; i++) {
		const struct event *event = event_list_at(events, i);
		if (event->guest_samples || (event->origins && event->samples))
			return true;
	}
	return false;
}

/* Only an interrupt can find a CPU in a guest. Other events are raised by the host's own code. */
static bool samples_by_interrupt(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
	return attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_BREAKPOINT;
}

/* Returns whether the event's attributes explain that it has no guest samples. */
static bool explain_event(const struct event *event, const struct warnings *warnings)
{
	const char *reasons[4] = { 0 }, **next = reasons;

	if (event->attr.exclude_guest)
		*next++ = "it excludes guests (exclude_guest: perf's default, :H or record --host)";
	if (event->attr.precise_ip)
		*next++ = "a precise event (:p) does not sample guests";
	if (event->attr.exclude_kernel)
		*next++ = "it excludes the kernel (:u, exclude_kernel), where a guest's samples are taken";
	if (next == reasons)
		return false;
	g_autofree char *all = g_strjoinv(", and ", (char **)reasons);
	warnings_add(
		warnings,
		"%s has no guest samples: %s. The time that VMs spent in their guests is missing, or passes "
		"for the host's. kvmprof record's default event sees guests",
		event->name, all);
	return true;
}

static void explain_missing_guests(const struct pipeline *pipeline, const struct filter *filter,
				   const struct warnings *warnings)
{
	const struct event_list *events = &pipeline->recording->metadata.events;
	bool has_any = has_guest_samples(events), could_have_any = false, is_explained = false;

	if (filter->hide_guests || (!filter->hide_host && !has_vm(pipeline->machines)))
		return;
	for (uint32_t i = 0; i < events->events->len; i++) {
		const struct event *event = event_list_at(events, i);
		if (!samples_by_interrupt(&event->attr) || event->guest_samples || event->origins ||
		    (has_any && !event->samples))
			continue;
		could_have_any = true;
		is_explained |= explain_event(event, warnings);
	}
	if (filter->hide_host && !has_any && !is_explained)
		warnings_add(warnings, "the recording has no guest samples: %s",
			     could_have_any ? "no vCPU was found running its guest"
					    : "its events happen only in the host's code");
}

static bool has_module(const struct pipeline *pipeline, const struct kernel *kernel, const char *name)
{
	const struct kernel_layout *layout = layout_cache_peek(names_kernels(pipeline->names), kernel);

	return (kernel->recorded && kernel_symbols_find_module(kernel->recorded, name)) ||
	       (layout && kernel_layout_has_module(layout, name));
}

static bool has_kvm_module(const struct pipeline *pipeline, const struct kernel *kernel)
{
	for (const char *const *name = arch_named(pipeline->recording->metadata.arch)->kvm_modules;
	     name && *name; name++) {
		if (has_module(pipeline, kernel, *name))
			return true;
	}
	return false;
}

/*
 * Only the BPF sampler can tell a nested guest's addresses from those of the guest that runs it. In
 * recordings without NOTE_MARKS_NESTED, only guests' tasks show that the sampler ran.
 */
static void doubt_nesting(const struct pipeline *pipeline, const struct filter *filter,
			  const struct warnings *warnings)
{
	const struct machines *machines = pipeline->machines;
	g_autoptr(GHashTable) doubted = g_hash_table_new(NULL, NULL);

	if (!has_guest_samples(&pipeline->recording->metadata.events) || pipeline->recording->marks_nested ||
	    machines->guest_tasks.has_any)
		return;
	for (uint32_t id = 0; id < machines->kernels->len; id++) {
		const struct kernel *kernel = machines_kernel(machines, id);
		const struct machine *guest = kernel->machine;
		if (machine_is_host(guest) || guest->first_sample_ns == UINT64_MAX ||
		    !filter_accepts_vm(filter, guest->label, guest->pid) ||
		    !has_kvm_module(pipeline, kernel) || !g_hash_table_add(doubted, (void *)guest->label))
			continue;
		warnings_add(warnings,
			     "%s may run guests of its own, whose samples would pass for its own. kvmprof "
			     "record tells them apart where it can use BPF, as root",
			     guest->label);
	}
}

static void collect(void *texts, const char *message)
{
	g_ptr_array_add(texts, text_printable(message));
}

GPtrArray *caveats_list(const struct pipeline *pipeline, const struct filter *filter,
			bool with_readers_warnings)
{
	GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
	const struct warnings *warnings = &(struct warnings){ collect, texts };

	for (size_t i = 0; with_readers_warnings && i < pipeline->recording->warnings->len; i++)
		collect(texts, pipeline->recording->warnings->pdata[i]);
	drops_warn(pipeline->recording, filter, warnings);
	explain_missing_guests(pipeline, filter, warnings);
	if (pipeline->names && !filter->hide_guests)
		doubt_nesting(pipeline, filter, warnings);
	return texts;
}
