/* Finds the processes that run KVM guests, whichever program they are, and what they call them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

bool host_has_kvm(void);

/* Whether a VM is among the first @most_fds descriptors of the process. */
bool hypervisor_has_vm(int32_t pid, size_t most_fds);

/* All that this user may see: an array of int32_t pids, ascending. */
GArray *hypervisors_find(void);

/* The name in QEMU's -name, which libvirt sets to the domain's, or NULL. The caller frees it. */
char *hypervisor_vm_name(int32_t pid);
/* The name in the value of that option. */
char *qemu_name_parse(const char *value);

/* The index of the vCPU that the thread @tid runs, from debugfs, or -1. */
int32_t hypervisor_vcpu_index(int32_t pid, int32_t tid);
