/* Just enough of the KVM API for the lab's two hypervisors. Any failure ends the program. */
#pragma once

#include <linux/kvm.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* RFLAGS. Unlike hardware, Bochs gives the host no interrupts while its guest has them off. */
enum {
	INTERRUPTS_ON = 0x202
};

struct vm {
	int kvm_fd, fd;
	uint8_t *ram; /* At guest-physical address 0. */
	size_t ram_size;
	uint32_t slots;
	bool claims_auto_ibrs; /* In its vCPUs' CPUID. */
};

struct vcpu {
	int fd;
	struct kvm_run *run;
	size_t run_size;
};

/* Returns @result, unless it is negative. */
int must(int result, const char *what);

void vm_init(struct vm *vm, size_t ram_size);
/* The same in two steps, for a VM with several slots. The second writes its page tables to the first pages.
 */
void vm_create(struct vm *vm);
void vm_add_slot(struct vm *vm, uint64_t gpa, uint8_t *memory, size_t size);
void vm_deinit(struct vm *vm);

/* A vCPU in 64-bit kernel mode, with the first GiB mapped one to one by tables at 0x1000 to 0x3fff. */
void vcpu_init(struct vcpu *vcpu, const struct vm *vm, int index, const struct kvm_regs *regs);
void vcpu_deinit(struct vcpu *vcpu);
/* Runs until the next exit that is not a signal. */
void vcpu_run(const struct vcpu *vcpu);
