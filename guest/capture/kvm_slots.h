/*
 * Asks the kernel for a VM's memory slots, which only BPF can show, and tells the sampler which of them it
 * may read. Any thread may use it, and it may outlive the sampler that it came from.
 */
#pragma once

#include "guest/capture/capture.h"
#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct kvm_slots;

/* Keeps its own copies of the descriptors. */
struct kvm_slots *kvm_slots_create(int program_fd, int verdicts_fd);
void kvm_slots_destroy(struct kvm_slots *slots);
DEFINE_RELEASE(kvm_slots)

/* Appends a struct memory_slot for each of the first VM of the process, by ascending address. */
struct error *kvm_slots_list(const struct kvm_slots *slots, int32_t pid, GArray *list,
			     struct vcpu_paging *ret_paging);

void kvm_slots_set_verdict(const struct kvm_slots *slots, struct memory_slot slot, bool is_ordinary);
void kvm_slots_forget(const struct kvm_slots *slots, struct memory_slot slot);
