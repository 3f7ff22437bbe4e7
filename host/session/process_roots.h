/* host/system's process roots, in the forms that naming and the recorder ask for. */
#pragma once

#include "host/names/sources.h"
#include "host/record/synthesis/synthesizer.h"
#include "host/system/process_roots.h"

struct process_finder process_roots_finder(struct process_roots *roots);
/* It adds each process that may be sampled. */
struct process_hook process_roots_hook(struct process_roots *roots);
