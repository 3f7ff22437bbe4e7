#include "vm.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	PML4 = 0x1000,
	PDPT = 0x2000,
	PAGE_DIRECTORY = 0x3000,
	PRESENT_WRITABLE = 0x3,
	HUGE_PAGE = 0x80,
	MAX_CPUID_LEAVES = 256,
};

int must(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void *map(size_t size, int flags, int fd)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

void vm_create(struct vm *vm)
{
	*vm = (struct vm){ must(open("/dev/kvm", O_RDWR), "/dev/kvm") };
	do
		vm->fd = ioctl(vm->kvm_fd, KVM_CREATE_VM, 0);
	while (vm->fd < 0 && errno == EINTR);
	must(vm->fd, "KVM_CREATE_VM");
}

void vm_add_slot(struct vm *vm, uint64_t gpa, uint8_t *memory, size_t size)
{
	struct kvm_userspace_memory_region slot = { vm->slots++, 0, gpa, size, (uintptr_t)memory };
	uint64_t *words = (uint64_t *)memory;

	must(ioctl(vm->fd, KVM_SET_USER_MEMORY_REGION, &slot), "KVM_SET_USER_MEMORY_REGION");
	if (gpa)
		return;
	vm->ram = memory;
	vm->ram_size = size;
	words[PML4 / 8] = PDPT | PRESENT_WRITABLE;
	words[PDPT / 8] = PAGE_DIRECTORY | PRESENT_WRITABLE;
	for (uint64_t i = 0; i < 512; i++)
		words[PAGE_DIRECTORY / 8 + i] = i << 21 | HUGE_PAGE | PRESENT_WRITABLE;
}

void vm_init(struct vm *vm, size_t ram_size)
{
	vm_create(vm);
	vm_add_slot(vm, 0, map(ram_size, MAP_PRIVATE | MAP_ANONYMOUS, -1), ram_size);
}

void vm_deinit(struct vm *vm)
{
	close(vm->fd);
	close(vm->kvm_fd);
	munmap(vm->ram, vm->ram_size);
}

/* Adds the leaf if there is none. */
static struct kvm_cpuid_entry2 *find_leaf(struct kvm_cpuid2 *cpuid, uint32_t function)
{
	for (unsigned i = 0; i < cpuid->nent; i++) {
		if (cpuid->entries[i].function == function)
			return &cpuid->entries[i];
	}
	cpuid->entries[cpuid->nent] = (struct kvm_cpuid_entry2){ function };
	return &cpuid->entries[cpuid->nent++];
}

static void set_cpuid(const struct vcpu *vcpu, const struct vm *vm)
{
	struct kvm_cpuid2 *cpuid = calloc(1, sizeof(*cpuid) + MAX_CPUID_LEAVES * sizeof(cpuid->entries[0]));
	if (!cpuid)
		err(1, "calloc");
	cpuid->nent = MAX_CPUID_LEAVES;
	must(ioctl(vm->kvm_fd, KVM_GET_SUPPORTED_CPUID, cpuid), "KVM_GET_SUPPORTED_CPUID");
	find_leaf(cpuid, 1)->ecx |= 1U << 31; /* "A hypervisor is present": Linux takes kvm-clock. */
	if (vm->claims_auto_ibrs) {
		find_leaf(cpuid, 0x80000000)->eax = 0x80000021;
		find_leaf(cpuid, 0x80000021)->eax |= 1U << 8;
	}
	must(ioctl(vcpu->fd, KVM_SET_CPUID2, cpuid), "KVM_SET_CPUID2");
	free(cpuid);
}

static void enter_long_mode(const struct vcpu *vcpu)
{
	struct kvm_sregs sregs;
	must(ioctl(vcpu->fd, KVM_GET_SREGS, &sregs), "KVM_GET_SREGS");
	struct kvm_segment flat = { .limit = UINT32_MAX, .present = 1, .s = 1, .g = 1 };
	sregs.cs = flat;
	sregs.cs.selector = 0x10;
	sregs.cs.type = 11;
	sregs.cs.l = 1;
	flat.selector = 0x18;
	flat.type = 3;
	flat.db = 1;
	sregs.ds = sregs.es = sregs.ss = flat;
	sregs.cr3 = PML4;
	sregs.cr4 = 0x20; /* PAE */
	sregs.cr0 = 0x80000031; /* PG, NE, ET, PE */
	sregs.efer = 0x500; /* LMA, LME */
	must(ioctl(vcpu->fd, KVM_SET_SREGS, &sregs), "KVM_SET_SREGS");
}

void vcpu_init(struct vcpu *vcpu, const struct vm *vm, int index, const struct kvm_regs *regs)
{
	vcpu->fd = must(ioctl(vm->fd, KVM_CREATE_VCPU, index), "KVM_CREATE_VCPU");
	vcpu->run_size = must(ioctl(vm->kvm_fd, KVM_GET_VCPU_MMAP_SIZE, 0), "KVM_GET_VCPU_MMAP_SIZE");
	vcpu->run = map(vcpu->run_size, MAP_SHARED, vcpu->fd);
	set_cpuid(vcpu, vm);
	enter_long_mode(vcpu);
	must(ioctl(vcpu->fd, KVM_SET_REGS, regs), "KVM_SET_REGS");
}

void vcpu_deinit(struct vcpu *vcpu)
{
	munmap(vcpu->run, vcpu->run_size);
	close(vcpu->fd);
}

void vcpu_run(const struct vcpu *vcpu)
{
	while (ioctl(vcpu->fd, KVM_RUN, 0) < 0) {
		if (errno != EINTR && errno != EAGAIN)
			err(1, "KVM_RUN");
	}
}
