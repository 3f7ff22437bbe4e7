/* All that a diagnosis takes from one run of a pipeline: samples, waits and exits, before they have names. */
#pragma once

#include "host/analysis/exits/exit_profile.h"

/* Something that a vCPU did or suffered from one time to another. */
struct vcpu_span {
	struct attributed at;
	uint64_t start_ns, end_ns;
	bool is_halt;
};

struct evidence {
	const struct pipeline *pipeline;
	struct profile samples, waits;
	struct exit_profile exits;
	GHashTable *memory_faults; /* The causes of exits that are faults in the host's page tables. */
	/* struct vcpu_span: samples in guests' kernels, and halts; waits for a host CPU. */
	GArray *activities, *preemptions;

	/* These get the profile's samples and the exits too. Each may be NULL. */
	sample_sink *next;
	void *next_context;
	struct exit_sink next_exits;
};

/* It changes @options so that the run, with evidence_add_samples() for its sink, brings all of that. */
void evidence_init(struct evidence *evidence, const struct pipeline *pipeline,
		   struct pipeline_options *options);
void evidence_deinit(struct evidence *evidence);

sample_sink evidence_add_samples;
