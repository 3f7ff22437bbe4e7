/*
 * usage: testprog VMS VCPUS MILLISECONDS
 * A KVM test program in the manner of the kernel's selftests: its guests run its own code at its own
 * addresses. It makes VMS VMs one after another, each with VCPUS unnamed threads that work for about
 * MILLISECONDS. Even vCPUs split their time 3:1 between guest_long and guest_short; odd ones run guest_odd.
 */
#include "vm.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define GUEST_CODE __attribute__((noinline, no_stack_protector))

enum {
	RAM_SIZE = 16 << 20,
	STACK_SIZE = 64 << 10,
	MAX_VCPUS = 16,
	ROUND = 100000,
};

extern const char program_start[] __asm__("__executable_start"), program_text_end[] __asm__("etext");

struct worker {
	pthread_t thread;
	struct vcpu vcpu;
	long milliseconds;
};

GUEST_CODE static void guest_long(void)
{
	for (volatile int i = 0; i < 3 * ROUND; i++)
		continue;
}

GUEST_CODE static void guest_short(void)
{
	for (volatile int i = 0; i < ROUND; i++)
		continue;
}

GUEST_CODE static void guest_odd(void)
{
	for (volatile int i = 0; i < 4 * ROUND + 1; i++)
		continue;
}

GUEST_CODE static void guest_main(long index)
{
	for (;;) {
		if (index % 2) {
			guest_odd();
		} else {
			guest_long();
			guest_short();
		}
		__asm__ volatile("hlt");
	}
}

static long now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *work(void *argument)
{
	const struct worker *worker = argument;
	long end = now_ms() + worker->milliseconds;
	do {
		vcpu_run(&worker->vcpu);
		if (worker->vcpu.run->exit_reason != KVM_EXIT_HLT)
			errx(1, "unexpected exit %u", worker->vcpu.run->exit_reason);
	} while (now_ms() < end);
	return NULL;
}

static void run_vm(int vcpus, long milliseconds)
{
	struct vm vm;
	struct worker workers[MAX_VCPUS];
	uintptr_t start = (uintptr_t)program_start;

	vm_init(&vm, RAM_SIZE);
	memcpy(vm.ram + start, program_start, (uintptr_t)program_text_end - start);
	for (int i = 0; i < vcpus; i++) {
		struct kvm_regs regs = {
			.rip = (uintptr_t)guest_main,
			.rdi = i,
			.rsp = RAM_SIZE - i * STACK_SIZE - 8,
			.rflags = INTERRUPTS_ON,
		};
		workers[i].milliseconds = milliseconds;
		vcpu_init(&workers[i].vcpu, &vm, i, &regs);
		if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
			errx(1, "cannot start a thread");
	}
	for (int i = 0; i < vcpus; i++) {
		pthread_join(workers[i].thread, NULL);
		vcpu_deinit(&workers[i].vcpu);
	}
	vm_deinit(&vm);
}

int main(int argc, char **argv)
{
	long vcpus = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
	if (vcpus < 1 || vcpus > MAX_VCPUS)
		errx(2, "usage: testprog VMS VCPUS MILLISECONDS");
	for (long vms = strtol(argv[1], NULL, 10); vms > 0; vms--)
		run_vm((int)vcpus, strtol(argv[3], NULL, 10));
	return 0;
}
