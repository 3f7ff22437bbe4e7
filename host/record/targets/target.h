/* What is to be recorded, and the threads and VMs that this comes to. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* As the user gave it. The arrays hold int32_t. With none of these, the target is every VM. */
struct target {
	GArray *pids, *tids, *cpus;
	GPtrArray *uuids; /* Of libvirt domains, with their names, from vm_key(). */
	bool whole_host;
	bool waits_for_vms; /* It is no error that none runs yet, or that some of @pids have ended. */
	char **command; /* Or NULL. Beside another target it only sets the length of the recording. */
};

struct resolved_target {
	GArray *tids; /* To attach to; empty for whatever runs on the CPUs. */
	GArray *pids; /* Their processes. */
	GArray *vms; /* The hypervisors among them. */
	GPtrArray *uuids; /* Borrowed. If there are any, only those VMs count. */
	bool is_command, only_vms;
};

struct error *resolved_target_init(struct resolved_target *resolved, const struct target *target);
void resolved_target_deinit(struct resolved_target *resolved);

/* Of the VMs that run now. */
size_t resolved_target_count_vcpus(const struct resolved_target *resolved);
