/* Finds the processes that run KVM guests, whichever program they are, and what they call them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

bool host_has_kvm(void);

/* Whether a VM is among the first @most_fds descriptors of the process. */
bool hypervisor_has_vm(int32_t pid, size_t most_fds);

/* All that this user may see, but libguestfs's appliances: an array of int32_t pids, ascending. */
GArray *hypervisors_find(void);

size_t hypervisor_count_vcpus(int32_t pid);

/* What a hypervisor's command line says of its VM. libvirt gives QEMU the domain's name and UUID. */
struct vm_identity {
	char *name, *uuid; /* Or NULL. */
	bool is_appliance;
};

struct vm_identity hypervisor_identify(int32_t pid);
void vm_identity_deinit(struct vm_identity *identity);
bool vm_identity_is_among(const struct vm_identity *identity, GPtrArray *uuids);

/* The name in the value of QEMU's -name. */
char *qemu_name_parse(const char *value);

/* The index of the vCPU that the thread @tid runs, from debugfs, or -1. */
int32_t hypervisor_vcpu_index(int32_t pid, int32_t tid);
