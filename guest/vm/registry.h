/* The running VMs of a recording, by their hypervisors' pids, and the BPF program that captures for them all.
 */
#pragma once

#include "guest/vm/vm.h"

struct vm_registry;

/* Borrows @drops and what @options point to. */
struct vm_registry *vm_registry_create(const struct vm_options *options, struct drop_tally *drops);
/* Returns false, and frees nothing more, if a thread is stuck in one of the sources. */
bool vm_registry_destroy(struct vm_registry *registry);

/* Before the first VM. Without it there are no stacks, and no marks on nested guests. The error says what the
 * host lacks. */
struct error *vm_registry_load_bpf(struct vm_registry *registry, const struct sampler_settings *settings);

/* After that. Without it the layout of each VM's RAM is guessed. @no_sampler is its error, or NULL. */
void vm_registry_open_slots(struct vm_registry *registry, const struct error *no_sampler);

struct guest_source *vm_registry_source(struct vm_registry *registry);
/* The VM whose hypervisor still runs as @pid, or NULL. */
struct vm *vm_registry_find(const struct vm_registry *registry, int32_t pid);
struct sp_comparison vm_registry_comparison(const struct vm_registry *registry);
