/* Keeps the code of kernels' sampled functions in a recording, while the kernels still run. */
#pragma once

#include "guest/vm/registry.h"
#include "host/analysis/pipeline.h"

/* Appends a note for each kernel whose memory can be read. @pipeline has run over the recording, and has
 * names. */
void store_code(const struct pipeline *pipeline, struct vm_registry *vms, GPtrArray *notes);
