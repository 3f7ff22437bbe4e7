/*
 * Finds the time that a guest's kernel spins on a lock, or halts for one, while another of its vCPUs is off
 * its host CPU in the kernel. A spinlock does not record its holder, so that vCPU is taken for the holder or
 * for the next in line.
 */
#pragma once

#include "host/analysis/diagnosis/vm_costs.h"

/* Fills each VM's stalls and holders, and takes the stalls out of its code. */
void lock_holders_find(struct all_costs *costs, const struct evidence *evidence);
