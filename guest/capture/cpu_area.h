#pragma once

#include <stdint.h>

/* Where a guest's kernel keeps the per-CPU variables of one vCPU. */
struct cpu_area {
	uint32_t vcpu_id; /* As given to KVM_CREATE_VCPU; or the kernel's own number, where the sampler has
			     that. */
	uint64_t offset;
};
