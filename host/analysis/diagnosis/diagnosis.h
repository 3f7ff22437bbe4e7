/* What costs each VM most, and what the recording cannot tell. docs/slow-vm.md defines each cause and its
 * share. */
#pragma once

#include "host/analysis/diagnosis/evidence.h"

/* Its texts are printable, and live as long as the pipeline's names. */
struct finding {
	const struct machine *machine;
	const char *vm, *cause;
	double share; /* From 0 to 1. */
	const char *evidence, *remedy; /* Whole sentences. */
};

struct diagnosis {
	GPtrArray *vms; /* The labels of all that were examined. */
	GArray *findings; /* The largest first. */
	GPtrArray *gaps; /* Sentences. */
};

/* For the time from @start_ns to @end_ns. Only @filter's conditions on VMs count. */
void diagnosis_init(struct diagnosis *diagnosis, struct pipeline *pipeline, struct evidence *evidence,
		    const struct filter *filter, uint64_t start_ns, uint64_t end_ns);
void diagnosis_deinit(struct diagnosis *diagnosis);

/* The largest first. */
void findings_sort(GArray *findings);
