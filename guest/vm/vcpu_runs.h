/* Follows which vCPU of which VM each of a hypervisor's threads runs, and how it ends, by its captures. */
#pragma once

#include "guest/capture/capture.h"
#include "host/perfdata/notes/note.h"

struct vcpu_runs {
	GHashTable *numbers; /* Of the VMs, from 1, in the order in which they first ran. */
	GHashTable *threads;
};

void vcpu_runs_init(struct vcpu_runs *runs);
void vcpu_runs_deinit(struct vcpu_runs *runs);

/* Appends to @notes what the capture tells that the recording does not have yet. */
void vcpu_runs_add(struct vcpu_runs *runs, const struct capture *capture, GPtrArray *notes);
