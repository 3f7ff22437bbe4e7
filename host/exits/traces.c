#include "host/exits/traces.h"

const struct trace_type trace_types[TRACE_KINDS] = {
	[TRACE_EXIT] = { "kvm:kvm_exit",
			 { [FIELD_VCPU] = "vcpu_id",
			   [FIELD_REASON] = "exit_reason|esr_ec",
			   [FIELD_ADDRESS] = "guest_rip|vcpu_pc",
			   [FIELD_ISA] = "isa",
			   [FIELD_ARM_KIND] = "ret|idx",
			   [FIELD_INFO1] = "info1",
			   [FIELD_INFO2] = "info2",
			   [FIELD_INTERRUPTION] = "intr_info",
			   [FIELD_ERROR] = "error_code" } },
	[TRACE_ENTRY] = { "kvm:kvm_entry", { [FIELD_VCPU] = "vcpu_id" } },
	[TRACE_PORT] = { "kvm:kvm_pio", { [FIELD_ADDRESS] = "port", [FIELD_FLAG] = "rw" } },
	[TRACE_MMIO] = { "kvm:kvm_mmio", { [FIELD_ADDRESS] = "gpa", [FIELD_FLAG] = "type" } },
	[TRACE_FAST_MMIO] = { "kvm:kvm_fast_mmio", { [FIELD_ADDRESS] = "gpa" } },
	[TRACE_MSR] = { "kvm:kvm_msr", { [FIELD_ADDRESS] = "ecx", [FIELD_FLAG] = "write" } },
	[TRACE_TO_HYPERVISOR] = { "kvm:kvm_userspace_exit", { [FIELD_ERROR] = "errno" } },
	[TRACE_FPU] = { "kvm:kvm_fpu", { [FIELD_FLAG] = "load" } },
	[TRACE_HALT_END] = { "kvm:kvm_vcpu_wakeup", { [FIELD_NS] = "ns", [FIELD_FLAG] = "waited" } },
	[TRACE_INJECTION] = { "kvm:kvm_inj_exception",
			      { [FIELD_REASON] = "exception",
				[FIELD_FLAG] = "has_error",
				[FIELD_ERROR] = "error_code" } },
	[TRACE_NESTED] = { "kvm:kvm_nested_vmexit" },
	[TRACE_ARM_FAULT] = { "kvm:kvm_guest_fault", { [FIELD_ADDRESS] = "hxfar", [FIELD_ERROR] = "hsr" } },
	[TRACE_WAKE] = { "sched:sched_wakeup", { [FIELD_TID] = "pid", [FIELD_CPU] = "target_cpu" } },
	[TRACE_MIGRATE] = { "sched:sched_migrate_task", { [FIELD_TID] = "pid", [FIELD_CPU] = "dest_cpu" } },
	[TRACE_STACK] = { EXIT_STACK_EVENT },
};

static struct trace_layout find_layout(const struct tracing *tracing, const struct event *event)
{
	g_autofree char *name = event->is_auxiliary && g_str_equal(event->name, EXIT_STACK_EVENT)
					? g_strdup(event->name)
					: tracing_event_name(tracing, event);
	struct trace_layout layout = { TRACE_NONE };

	for (int kind = TRACE_EXIT; name && kind < TRACE_KINDS; kind++)
		layout.kind = g_str_equal(name, trace_types[kind].name) ? (enum trace_kind)kind : layout.kind;
	for (int field = 0; field < TRACE_FIELDS; field++) {
		const char *spellings = trace_types[layout.kind].fields[field];
		g_auto(GStrv) names = g_strsplit(spellings ? spellings : "", "|", -1);
		for (char **one = names; *one && !layout.fields[field].size; one++)
			layout.fields[field] = tracing_find_field(tracing, event, *one);
	}
	/* Other architectures have a kvm_exit too, with fields of their own. */
	if (layout.kind == TRACE_EXIT &&
	    !(layout.fields[FIELD_REASON].size && layout.fields[FIELD_ADDRESS].size))
		return (struct trace_layout){ TRACE_NONE };
	return layout;
}

static bool is_timer(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_CLOCK;
}

/* An event that was asked for twice would count everything twice, so only the last is read. */
void traces_init(struct traces *traces, const struct metadata *metadata)
{
	uint32_t count = metadata->events.events->len;

	*traces = (struct traces){ tracing_create(metadata), count, g_new0(struct trace_layout, count) };
	for (uint32_t i = count; i--;) {
		const struct event *event = event_list_at(&metadata->events, i);
		struct trace_layout layout = find_layout(traces->tracing, event);
		if (!traces->has[layout.kind])
			traces->layouts[i] = layout;
		traces->has[layout.kind] = true;
		traces->has_switches |= event->attr.context_switch;
		traces->has_timer |= is_timer(&event->attr) && !event->attr.exclude_guest;
	}
}

void traces_deinit(struct traces *traces)
{
	tracing_destroy(traces->tracing);
	g_free(traces->layouts);
}
