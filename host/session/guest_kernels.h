/* Where the recorder gets guests' kernels from: --guestmount, then their memory, then their agent or their
 * disks. */
#pragma once

#include "guest/vm/sampler.h"
#include "host/cli/flags/guest_flags.h"
#include "host/names/sources.h"
#include "host/record/record_filter.h"

struct guest_kernels;

/* Borrows all three. @sampler, which may be NULL, hears of each kernel that is found in memory. */
struct guest_kernels *guest_kernels_create(const struct guest_flags *flags,
					   const struct symbol_sources *sources, struct sampler *sampler);
void guest_kernels_destroy(struct guest_kernels *kernels);
DEFINE_RELEASE(guest_kernels)

struct guest_kernel_source guest_kernels_source(struct guest_kernels *kernels);
/* Guests' samples date their reboots. */
struct guest_sample_hook guest_kernels_sample_hook(struct guest_kernels *kernels);
