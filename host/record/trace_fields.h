/* Where the recorder finds, in a tracepoint's samples, the fields that it reads or must not store. */
#pragma once

#include "host/perfdata/tracing/tracing.h"

struct trace_fields {
	enum {
		TRACES_OTHER,
		TRACES_IO, /* kvm_pio or kvm_mmio */
		TRACES_WAKEUP, /* The host-wide events of --exits. */
		TRACES_MIGRATION,
	} kind;
	struct field_place secret; /* The value that was passed, or the thread's name. */
	struct field_place tid, cpu;
};

/* From this kernel's tracefs. */
struct trace_fields trace_fields_find(const struct event *event);

/* Overwrites the secret in @bytes, from which @sample was parsed. */
void trace_fields_withhold(const struct trace_fields *fields, const struct record *sample, uint8_t *bytes);
