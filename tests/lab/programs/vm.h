/* Just enough of the KVM API for the lab's two hypervisors. Any failure ends the program. */
#pragma once

#include <linux/kvm.h>
#include <stddef.h>
#include <stdint.h>

struct vm {
	int kvm_fd, fd;
	uint8_t *ram; /* At guest-physical address 0. */
	size_t ram_size;
};

struct vcpu {
	int fd;
	struct kvm_run *run;
	size_t run_size;
};

/* Returns @result, unless it is negative. */
int must(int result, const char *what);

void vm_init(struct vm *vm, size_t ram_size);
void vm_deinit(struct vm *vm);

/* A vCPU in 64-bit kernel mode, with the first GiB mapped one to one by tables at 0x1000 to 0x3fff. */
void vcpu_init(struct vcpu *vcpu, const struct vm *vm, int index, const struct kvm_regs *regs);
void vcpu_deinit(struct vcpu *vcpu);
/* Runs until the next exit that is not a signal. */
void vcpu_run(const struct vcpu *vcpu);
