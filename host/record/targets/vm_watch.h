/* Notices VMs, their vCPU threads and the processes that serve them in the kernel's records as they pass, and
 * tells the synthesizer of each once. */
#pragma once

#include "host/perfdata/record.h"
#include "host/record/synthesis/synthesizer.h"
#include "host/record/targets/target.h"

struct vm_watch;

/* Borrows both. */
struct vm_watch *vm_watch_create(struct synthesizer *synthesizer, const struct resolved_target *target);
void vm_watch_destroy(struct vm_watch *watch);
DEFINE_RELEASE(vm_watch)

void vm_watch_add(struct vm_watch *watch, int32_t pid, uint64_t time_ns);

bool vm_watch_has(const struct vm_watch *watch, int32_t pid);
/* Whether it is a recorded VM's hypervisor, or serves one. */
bool vm_watch_is_target(const struct vm_watch *watch, int32_t pid);
/* The hypervisor that it serves, or 0. */
int32_t vm_watch_served(const struct vm_watch *watch, int32_t pid);
bool vm_watch_has_vcpu(const struct vm_watch *watch, int32_t tid);
bool vm_watch_has_had_vm(const struct vm_watch *watch);

/* Takes any record, and returns false for a sample that lies outside the target. */
bool vm_watch_observe(struct vm_watch *watch, const struct record *record);

/* Whether there have been VMs, and all their hypervisors have ended. */
bool vm_watch_all_ended(const struct vm_watch *watch);
