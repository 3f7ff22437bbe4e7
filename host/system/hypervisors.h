/* Finds the processes that run KVM guests, whichever program they are, and what they call them. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

bool host_has_kvm(void);
/* Whether the KVM module @module hands the PMU to its guests. No VM can then start beside an event that
 * counts them. */
bool kvm_mediates_pmu(const char *module);

/* A hypervisor opens its VM early. Looking no further bounds the time that a process of any size takes. */
enum {
	HYPERVISOR_EARLY_FDS = 128
};

/* Whether a VM is among the first @most_fds descriptors of the process. */
bool hypervisor_has_vm(int32_t pid, size_t most_fds);

/* The hypervisors that this user may see, except libguestfs's appliances: int32_t pids, ascending. */
GArray *hypervisors_find(void);

size_t hypervisor_count_vcpus(int32_t pid);

/* What a hypervisor's command line says of its VM. libvirt gives QEMU the domain's name and UUID. */
struct vm_identity {
	char *name, *uuid; /* Each of the strings may be NULL. */
	char *id; /* Proxmox's number, or Firecracker's id, which is also its name. */
	char *firmware_uuid; /* One that is only shown to the guest, and is no domain's. */
	bool is_appliance;
};

struct vm_identity hypervisor_identify(int32_t pid);
void vm_identity_deinit(struct vm_identity *identity);

/*
 * What tells a domain's process from all others: its -uuid and its name. Clones with one <hwuuid> share the
 * UUID. The caller frees it.
 */
char *vm_key(const char *uuid, const char *name);
bool vm_identity_is_among(const struct vm_identity *identity, GPtrArray *keys);

/* Fails unless a process on this host has the @key of the running domain @name. */
struct error *hypervisor_expect(const char *key, const char *name);

/* The name in the value of QEMU's -name. */
char *qemu_name_parse(const char *value);

/* The index of the vCPU that the thread @tid runs, from debugfs, or -1. */
int32_t hypervisor_vcpu_index(int32_t pid, int32_t tid);
