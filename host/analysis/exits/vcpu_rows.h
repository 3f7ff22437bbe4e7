/* Where vCPUs' time went, with names: for each vCPU, or for each VM. */
#pragma once

#include "host/analysis/filter.h"

struct named_preemptor {
	enum preemptor_kind {
		PREEMPTOR_TASK,
		PREEMPTOR_VM,
		PREEMPTOR_IDLE,
		PREEMPTOR_UNKNOWN,
	} kind;
	const char *name; /* Of the task or the VM. */
	int32_t pid;
	uint64_t ns;
};

struct vcpu_row {
	const struct machine *vm;
	const char *label;
	int32_t vcpu; /* NO_VCPU if it is not known, or the row is a whole VM's. */
	size_t threads;
	uint64_t ns[STATE_COUNT], elapsed_ns;
	uint64_t short_halts, short_halts_ns, longest_ns; /* The last is the time of one of its threads. */
	GArray *preemptors; /* struct named_preemptor, the largest first. */
	const struct quota_cgroup *throttler; /* Or NULL. */
	bool knows_quotas;
};

/* An array of struct vcpu_row, by VM and index. Only @filter's conditions on threads count. */
GArray *vcpu_rows_create(const struct pipeline *pipeline, const struct filter *filter, bool by_vm);

static inline double vcpu_row_percent(const struct vcpu_row *row, uint64_t ns)
{
	return row->elapsed_ns ? 100.0 * (double)ns / (double)row->elapsed_ns : 0;
}

static inline bool vcpu_row_is_paused(const struct vcpu_row *row)
{
	return row->ns[STATE_STOPPED] > row->elapsed_ns / 2;
}

/* Whether it halts briefly so often that this is a cost, and not idleness. */
bool vcpu_row_has_halt_storm(const struct vcpu_row *row);

/* In the pipeline's pool. */
const char *vcpu_row_name_preemptor(const struct vcpu_row *row, const struct named_preemptor *preemptor,
				    const struct pipeline *pipeline);

/*
 * What throttled the vCPU and what preempted it, or NULL if each took under 1% of its time. The caller frees
 * it.
 */
char *vcpu_row_explain_waiting(const struct vcpu_row *row, const struct pipeline *pipeline);
