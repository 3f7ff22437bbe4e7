#include "host/exits/traces.h"

#include "host/arch/arch.h"
#include "host/exits/exit_counts.h"

const struct trace_type trace_types[TRACE_KINDS] = {
	[TRACE_EXIT] = { "kvm:kvm_exit", { [FIELD_VCPU] = "vcpu_id" } },
	[TRACE_ENTRY] = { "kvm:kvm_entry", { [FIELD_VCPU] = "vcpu_id" } },
	[TRACE_PORT] = { "kvm:kvm_pio", { [FIELD_ADDRESS] = "port", [FIELD_FLAG] = "rw" } },
	[TRACE_MMIO] = { "kvm:kvm_mmio", { [FIELD_ADDRESS] = "gpa", [FIELD_FLAG] = "type" } },
	[TRACE_FAST_MMIO] = { "kvm:kvm_fast_mmio", { [FIELD_ADDRESS] = "gpa" } },
	[TRACE_TO_HYPERVISOR] = { "kvm:kvm_userspace_exit", { [FIELD_ERROR] = "errno" } },
	[TRACE_FPU] = { "kvm:kvm_fpu", { [FIELD_FLAG] = "load" } },
	[TRACE_HALT_END] = { "kvm:kvm_vcpu_wakeup", { [FIELD_NS] = "ns", [FIELD_FLAG] = "waited" } },
	[TRACE_INJECTION] = { "kvm:kvm_inj_exception",
			      { [FIELD_REASON] = "exception",
				[FIELD_FLAG] = "has_error",
				[FIELD_ERROR] = "error_code" } },
	[TRACE_NESTED] = { "kvm:kvm_nested_vmexit" },
	[TRACE_GUEST_FAULT] = { "kvm:kvm_guest_fault" },
	[TRACE_PAGE_ABSENT] = { "kvm:kvm_async_pf_not_present" },
	[TRACE_PAGE_READY] = { "kvm:kvm_async_pf_ready" },
	[TRACE_WAKE] = { "sched:sched_wakeup", { [FIELD_TID] = "pid", [FIELD_CPU] = "target_cpu" } },
	[TRACE_MIGRATE] = { "sched:sched_migrate_task", { [FIELD_TID] = "pid", [FIELD_CPU] = "dest_cpu" } },
	[TRACE_STACK] = { EXIT_STACK_EVENT },
	[TRACE_COUNTS] = { EXIT_COUNTS_EVENT },
};

const char *trace_name(const struct arch_exits *arch, enum trace_kind kind)
{
	if (!arch || trace_types[kind].name)
		return trace_types[kind].name;
	return kind == TRACE_MSR	 ? arch->tracepoints.msr
	       : kind == TRACE_HYPERCALL ? arch->tracepoints.hypercall
					 : arch->tracepoints.wait;
}

static enum trace_kind find_kind(const struct tracing *tracing, const struct arch_exits *arch,
				 const struct event *event)
{
	g_autofree char *name = event->is_auxiliary && g_str_has_prefix(event->name, "kvmprof:")
					? g_strdup(event->name)
					: tracing_event_name(tracing, event);

	for (int kind = TRACE_EXIT; name && kind < TRACE_KINDS; kind++) {
		if (!g_strcmp0(name, trace_name(arch, (enum trace_kind)kind)))
			return (enum trace_kind)kind;
	}
	return TRACE_NONE;
}

static struct field_place find_field(const struct tracing *tracing, const struct event *event,
				     const char *spellings)
{
	g_auto(GStrv) names = g_strsplit(spellings ? spellings : "", "|", -1);
	struct field_place place = { 0 };

	for (char **name = names; *name && !place.size; name++)
		place = tracing_find_field(tracing, event, *name);
	return place;
}

/* By kvm_exit's format, since a recording from a pipe need not name its architecture. */
static const struct arch_exits *find_arch(const struct tracing *tracing, const struct event_list *events)
{
	for (uint32_t i = events->events->len; i--;) {
		const struct event *event = event_list_at(events, i);
		if (find_kind(tracing, NULL, event) != TRACE_EXIT)
			continue;
		for (const struct arch *const *arch = arch_list; *arch; arch++) {
			const struct arch_exits *exits = (*arch)->exits;
			if (exits && find_field(tracing, event, exits->fields.reason).size &&
			    find_field(tracing, event, exits->fields.address).size)
				return exits;
		}
	}
	return NULL;
}

static struct trace_layout find_layout(const struct traces *traces, const struct event *event)
{
	const struct arch_exits *arch = traces->arch ? traces->arch : &(const struct arch_exits){ 0 };
	const char *const arch_fields[TRACE_KINDS][TRACE_FIELDS] = {
		[TRACE_EXIT] = { [FIELD_REASON] = arch->fields.reason,
				 [FIELD_REASON_CLASS] = arch->fields.reason_class,
				 [FIELD_ADDRESS] = arch->fields.address,
				 [FIELD_INFO1] = arch->fields.info1,
				 [FIELD_INFO2] = arch->fields.info2,
				 [FIELD_INTERRUPTION] = arch->fields.interruption,
				 [FIELD_ERROR] = arch->fields.error },
		[TRACE_MSR] = { [FIELD_ADDRESS] = arch->fields.msr_number,
				[FIELD_FLAG] = arch->fields.msr_is_write },
		[TRACE_HYPERCALL] = { [FIELD_ADDRESS] = arch->fields.hypercall_number },
		[TRACE_WAIT] = { [FIELD_ADDRESS] = arch->fields.wait_spins },
		[TRACE_GUEST_FAULT] = { [FIELD_ADDRESS] = arch->fields.fault_address,
					[FIELD_ERROR] = arch->fields.fault_error },
	};
	struct trace_layout layout = { find_kind(traces->tracing, arch, event) };

	if (layout.kind == TRACE_EXIT && !traces->arch)
		return (struct trace_layout){ TRACE_NONE };
	for (int field = 0; field < TRACE_FIELDS; field++) {
		const char *common = trace_types[layout.kind].fields[field];
		layout.fields[field] =
			find_field(traces->tracing, event, common ? common : arch_fields[layout.kind][field]);
	}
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

	*traces =
		(struct traces){ tracing_create(metadata), NULL, count, g_new0(struct trace_layout, count) };
	traces->arch = find_arch(traces->tracing, &metadata->events);
	for (uint32_t i = count; i--;) {
		const struct event *event = event_list_at(&metadata->events, i);
		struct trace_layout layout = find_layout(traces, event);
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
