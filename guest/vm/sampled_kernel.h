/* What the BPF program has been told of one VM's kernel, and the count of that VM's samples that came too
 * early. */
#pragma once

#include "guest/capture/bpf_sampler.h"
#include "guest/worker/messages.h"
#include "host/stacks/drop_tally.h"

/* The members after @serial start as zero. */
struct sampled_kernel {
	struct bpf_sampler *bpf; /* Or NULL. */
	struct drop_tally *drops;
	int32_t pid;
	uint32_t serial; /* No other VM of the recording has it. */
	GArray *cpus; /* struct cpu_area, or NULL while no kernel is known. */
	bool is_test_program;
	uint64_t unfollowed_ns; /* Of the last sample with DROP_NO_KERNEL, or 0 if one has been unwound since.
				 */
};

/* @payload is a RESULT_SETTINGS's. */
struct error *sampled_kernel_set(struct sampled_kernel *kernel, struct cursor payload);
void sampled_kernel_forget(struct sampled_kernel *kernel);

/* Counts a sample that has no stack. DROP_NO_KERNEL gives way to a better cause once a later sample has one.
 */
void sampled_kernel_count(struct sampled_kernel *kernel, uint64_t time_ns, const struct chain_result *result);
/* At the end: a kernel that is known by now was found too late for the samples that lack it. */
void sampled_kernel_settle(struct sampled_kernel *kernel);
