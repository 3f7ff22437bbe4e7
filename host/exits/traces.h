/* The tracepoints for exit analysis. Their fields are found by the formats in the recording. */
#pragma once

#include "host/arch/exits.h"
#include "host/perfdata/tracing/tracing.h"

enum trace_kind {
	TRACE_NONE,
	TRACE_EXIT,
	TRACE_ENTRY,
	TRACE_PORT,
	TRACE_MMIO,
	TRACE_FAST_MMIO,
	TRACE_MSR,
	TRACE_HYPERCALL,
	TRACE_WAIT,
	TRACE_TO_HYPERVISOR,
	TRACE_FPU, /* KVM loads the guest's FPU state when the hypervisor calls KVM_RUN. */
	TRACE_HALT_END,
	TRACE_INJECTION,
	TRACE_NESTED,
	TRACE_GUEST_FAULT,
	TRACE_PAGE_ABSENT, /* KVM fetches a page of the guest's in the background, */
	TRACE_PAGE_READY, /* and has it. */
	TRACE_WAKE,
	TRACE_MIGRATE,
	TRACE_STACK, /* kvmprof's own: the guest's stack at the exit that follows. */
	TRACE_COUNTS, /* kvmprof's own: see exit_counts.h. */
	TRACE_KINDS,
};

enum trace_field {
	FIELD_VCPU,
	FIELD_REASON,
	FIELD_ADDRESS, /* Of the guest's instruction, or of what it accessed. */
	FIELD_REASON_CLASS,
	FIELD_INFO1,
	FIELD_INFO2,
	FIELD_INTERRUPTION,
	FIELD_ERROR,
	FIELD_FLAG,
	FIELD_NS,
	FIELD_TID,
	FIELD_CPU,
	TRACE_FIELDS,
};

#define EXIT_STACK_EVENT "kvmprof:exit_stack"

struct trace_type {
	const char *name; /* NULL if each architecture has its own. */
	const char *fields[TRACE_FIELDS]; /* The field names that all architectures share. */
};

extern const struct trace_type trace_types[TRACE_KINDS];

/* The tracepoint of that kind on @arch, which may be NULL. Or NULL. */
const char *trace_name(const struct arch_exits *arch, enum trace_kind kind);

struct trace_layout {
	enum trace_kind kind;
	struct field_place fields[TRACE_FIELDS]; /* Of size 0 where this kernel lacks one. */
};

struct traces {
	struct tracing *tracing;
	const struct arch_exits *arch; /* The one whose fields kvm_exit has, or NULL. */
	uint32_t count;
	struct trace_layout *layouts; /* By event. */
	bool has[TRACE_KINDS];
	bool has_switches, has_timer; /* A timer is an event that samples whatever runs. */
};

void traces_init(struct traces *traces, const struct metadata *metadata);
void traces_deinit(struct traces *traces);

/* One sample of such a tracepoint. */
struct trace {
	const struct record *record;
	const struct trace_layout *layout;
};

static inline bool trace_has(struct trace trace, enum trace_field field)
{
	return trace.layout->fields[field].size;
}

/* 0 for a field that is not there. */
static inline uint64_t trace_get(struct trace trace, enum trace_field field)
{
	return field_read(trace.layout->fields[field], &trace.record->sample.raw);
}
