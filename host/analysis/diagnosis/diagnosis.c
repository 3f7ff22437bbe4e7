#include "host/analysis/diagnosis/diagnosis.h"

#include "host/analysis/diagnosis/causes.h"
#include "host/analysis/exits/disk_rows.h"
#include "host/base/clock.h"
#include "host/base/text.h"

#define SHORTEST_NS (SECOND_NS / 10)

enum {
	MOST_NAMED = 3,
	NOTABLE_PERCENT = 10,
};

enum gap {
	GAP_EXITS,
	GAP_SCHEDULE,
	GAP_UNKNOWN,
	GAP_RECORDER,
	GAP_NOT_RUN,
	GAP_SAMPLES,
	GAP_WAITS,
	GAP_DISKS,
	GAPS,
};

/* Each follows the names of the VMs. */
static const char *const gap_texts[GAPS] = {
	[GAP_EXITS] = "there are no exits, so nothing is known of host-cpu-contention, cpu-quota, "
		      "host-paging, exit-storm, "
		      "halt-storm or lock-holder-preemption. Record with --exits",
	[GAP_SCHEDULE] = "the host's scheduling is missing, so waits for a host CPU pass for exits. Record "
			 "with kvmprof",
	[GAP_UNKNOWN] = "a tenth or more of the vCPUs' time cannot be followed, so the shares may be too low",
	[GAP_RECORDER] = "the vCPUs waited a tenth or more of their time behind kvmprof itself, which no "
			 "finding counts",
	[GAP_NOT_RUN] = "the hypervisor did not run the vCPUs for most of the time. The VM may be paused",
	[GAP_SAMPLES] =
		"there are no cpu-clock samples, so nothing is known of guest-code or lock-holder-preemption",
	[GAP_WAITS] = "there are no threads' waits, so nothing is known of guest-cpu-queue or of who waits "
		      "for a disk. "
		      "They need --off-cpu, and a Linux guest with BTF",
	[GAP_DISKS] =
		"there are no disk counters, so nothing is known of disk-throttle or disk-latency. They need "
		"--exits or --off-cpu, and a domain of libvirt's",
};

static bool has_gap(const struct pipeline *pipeline, const struct vm_costs *vm, enum gap gap)
{
	const struct traces *traces = pipeline->exits ? &pipeline->exits->context.traces : NULL;
	const struct vcpu_row *row = traces && traces->has[TRACE_ENTRY] ? vm->vcpus : NULL;

	switch (gap) {
	case GAP_EXITS:
		return !row;
	case GAP_SCHEDULE:
		return row && !traces->has_switches;
	case GAP_UNKNOWN:
		return row && vcpu_row_percent(row, row->ns[STATE_UNKNOWN]) >= NOTABLE_PERCENT;
	case GAP_RECORDER:
		return row && vcpu_row_percent(row, causes_behind_recorder_ns(row)) >= NOTABLE_PERCENT;
	case GAP_NOT_RUN:
		return row && vcpu_row_is_paused(row);
	case GAP_SAMPLES:
		return !vm->code.count && !vm->idle_task_ns && !(traces && traces->has_timer);
	case GAP_WAITS:
		return !vm->has_waits && !vm->vm->is_test_program;
	default:
		return !vm->vm->disk_notes && !vm->vm->is_test_program;
	}
}

static void add_gap(struct diagnosis *diagnosis, const struct all_costs *costs, enum gap gap)
{
	g_autoptr(GString) vms = g_string_new(NULL);
	size_t count = 0;

	for (size_t i = 0; i < costs->vms->len; i++) {
		const struct vm_costs *vm = costs->vms->pdata[i];
		if (has_gap(costs->pipeline, vm, gap) && count++ < MOST_NAMED)
			g_string_append_printf(vms, "%s%s", count > 1 ? ", " : "", vm->vm->label);
	}
	if (count > MOST_NAMED)
		g_string_append_printf(vms, " and %zu more", count - MOST_NAMED);
	if (count)
		g_ptr_array_add(diagnosis->gaps, (void *)names_format(costs->pipeline->names, "For %s %s.",
								      vms->str, gap_texts[gap]));
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return (a->share < b->share) - (a->share > b->share);
}

void findings_sort(GArray *findings)
{
	g_array_sort(findings, compare_findings);
}

void diagnosis_init(struct diagnosis *diagnosis, struct pipeline *pipeline, struct evidence *evidence,
		    const struct filter *filter, uint64_t start_ns, uint64_t end_ns)
{
	SCOPED(all_costs_deinit) struct all_costs costs;
	g_autoptr(GArray) disks = disk_rows_create(pipeline, filter, start_ns, end_ns);
	uint64_t elapsed_ns = end_ns - MIN(start_ns, end_ns);

	*diagnosis = (struct diagnosis){ g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(struct finding)),
					 g_ptr_array_new() };
	all_costs_init(&costs, pipeline, evidence, filter);
	for (size_t i = 0; i < costs.vms->len; i++) {
		const struct vm_costs *vm = costs.vms->pdata[i];
		g_ptr_array_add(diagnosis->vms, (void *)vm->vm->label);
		if (elapsed_ns >= SHORTEST_NS)
			causes_examine(pipeline, vm, disks, elapsed_ns, diagnosis->findings);
	}
	findings_sort(diagnosis->findings);
	if (elapsed_ns < SHORTEST_NS && costs.vms->len)
		g_ptr_array_add(
			diagnosis->gaps,
			"The samples span under a tenth of a second, which is too little to judge by.");
	for (int gap = 0; gap < GAPS; gap++)
		add_gap(diagnosis, &costs, (enum gap)gap);
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
	g_ptr_array_unref(diagnosis->vms);
	g_array_unref(diagnosis->findings);
	g_ptr_array_unref(diagnosis->gaps);
}
