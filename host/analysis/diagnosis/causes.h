/* The causes of slowness: each one's test, and its words. */
#pragma once

#include "host/analysis/diagnosis/diagnosis.h"
#include "host/analysis/diagnosis/vm_costs.h"

/* Appends the VM's findings. @disks has the struct disk_rows of all VMs. */
void causes_examine(const struct pipeline *pipeline, const struct vm_costs *vm, const GArray *disks,
		    uint64_t elapsed_ns, GArray *findings);

/* How long the VM's vCPUs waited behind the recorder itself, which is no finding. */
uint64_t causes_behind_recorder_ns(const struct vcpu_row *vcpus);
