/* Notices VMs and their vCPU threads in the kernel's records as they pass, and tells the describer of each
 * once. */
#pragma once

#include "host/perfdata/record.h"
#include "host/record/describer.h"

struct vm_watch;

/* With @probe it also asks /proc about busy processes that have shown no guest. */
struct vm_watch *vm_watch_create(struct describer *describer, bool probe);
void vm_watch_destroy(struct vm_watch *watch);
DEFINE_RELEASE(vm_watch)

void vm_watch_add(struct vm_watch *watch, int32_t pid, uint64_t time_ns);

/* Takes any record. For a sample, returns whether its time was spent for a VM. */
bool vm_watch_observe(struct vm_watch *watch, const struct record *record);
