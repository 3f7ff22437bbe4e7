/* The evidence about each VM, added up under names. */
#pragma once

#include "host/analysis/diagnosis/evidence.h"
#include "host/analysis/diagnosis/ranking.h"
#include "host/analysis/exits/vcpu_rows.h"
#include "host/perfdata/guest_waits.h"

/* "Who" is a guest's task with its service, or else the guest. */
struct vm_costs {
	const struct machine *vm;
	const struct vcpu_row *vcpus; /* NULL without exits. */
	bool has_waits;
	double sample_weight; /* Timers lose ticks, so samples are scaled to the guest's time that the exits
				 show. */
	double idle_task_ns, halted_stalls_ns;
	struct ranking code; /* By who and function. */
	struct ranking switching; /* Of that, what lies under its kernel's scheduler or locks: by who. */
	struct ranking waits[WAIT_KINDS]; /* The same. */
	/* The exits that the guest has caused, less their waits for a host CPU: by kind, who and function. */
	struct ranking exits, msr_exits, memory_faults;
	struct ranking faulters; /* Task, then function. Each fault weighs 1: a page that comes in the
				    background makes a short exit. */
	struct ranking stalls; /* Spinning on a lock while another vCPU was off its CPU: by who and the lock's
				  caller. */
	struct ranking holders; /* That vCPU's time meanwhile, by the function that it was in. */
};

struct all_costs {
	struct pipeline *pipeline;
	GArray *vcpu_rows; /* Or NULL. */
	GPtrArray *vms; /* struct vm_costs, in the order of their pids. */
	GHashTable *by_machine;
};

/* The pipeline has named its locations. Only @filter's conditions on VMs count. */
void all_costs_init(struct all_costs *costs, struct pipeline *pipeline, struct evidence *evidence,
		    const struct filter *filter);
void all_costs_deinit(struct all_costs *costs);

/* NULL unless the sample is of a VM that is wanted. */
struct vm_costs *all_costs_find(const struct all_costs *costs, const struct attributed *at);
const char *costs_who(const struct all_costs *costs, const struct attributed *at);
