/* Where the recorder gets guests' kernels from. */
#pragma once

#include "host/machine/sources.h"
#include "host/record/describer.h"

/* Borrows @sources. */
struct guest_kernel_source guest_kernels_source(const struct symbol_sources *sources);
