// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Intel's CPUs keep a guest's RSP, RIP and CR3 in the VMCS, which BPF cannot read. KVM caches each in the
 * vCPU when it first needs it after an exit. This module fills that cache at every exit, before the host
 * takes the interrupt that samples the guest. It writes no field of the VMCS and marks no register dirty, so
 * the guest cannot tell.
 */
#include <asm/asm.h>
#include <asm/vmx.h>
#include <linux/kvm_host.h>
#include <linux/module.h>
#include <linux/tracepoint.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 2, 0)
#define RIP_BIT VCPU_REG_RIP
#define CR3_BIT VCPU_REG_CR3
#define CACHED_RIP(vcpu) (&(vcpu)->arch.rip)
#else
#define RIP_BIT VCPU_REGS_RIP
#define CR3_BIT VCPU_EXREG_CR3
#define CACHED_RIP(vcpu) (&(vcpu)->arch.regs[VCPU_REGS_RIP])
#endif

enum {
	ISA_VMX = 1,
	BEFORE_PERF = TRACEPOINT_DEFAULT_PRIO + 1,
};

extern struct tracepoint kvm_exit_tracepoint __asm__("__tracepoint_kvm_exit");

/* It fails where no VMCS is current, as with Hyper-V's enlightened one, and faults once VMX is off. */
static bool read_field(unsigned long field, unsigned long *ret)
{
	unsigned long value = 0;
	bool is_read = false;

	asm volatile("1: vmread %2, %1; seta %0; 2:" _ASM_EXTABLE(1b, 2b)
		     : "+q"(is_read), "+r"(value)
		     : "r"(field)
		     : "cc");
	if (is_read)
		*ret = value;
	return is_read;
}

/* A copy that is valid may be newer than the VMCS. */
static void fill(struct kvm_vcpu *vcpu, int bit, unsigned long field, unsigned long *cached)
{
	unsigned long *valid = (unsigned long *)&vcpu->arch.regs_avail;

	if (!test_bit(bit, valid) && read_field(field, cached))
		__set_bit(bit, valid);
}

static void on_guest_exit(void *unused, struct kvm_vcpu *vcpu, u32 isa)
{
	unsigned long controls;

	if (isa != ISA_VMX || vcpu->arch.guest_state_protected || vcpu->stat.guest_mode ||
	    !read_field(CPU_BASED_VM_EXEC_CONTROL, &controls))
		return;
	fill(vcpu, VCPU_REGS_RSP, GUEST_RSP, &vcpu->arch.regs[VCPU_REGS_RSP]);
	fill(vcpu, RIP_BIT, GUEST_RIP, CACHED_RIP(vcpu));
	/* While KVM intercepts loads of CR3, the VMCS has a shadow page table and KVM's copy is the guest's.
	 */
	if (!(controls & CPU_BASED_CR3_LOAD_EXITING))
		fill(vcpu, CR3_BIT, GUEST_CR3, &vcpu->arch.cr3);
}

static int __init attach(void)
{
	return tracepoint_probe_register_prio(&kvm_exit_tracepoint, on_guest_exit, NULL, BEFORE_PERF);
}

static void __exit detach(void)
{
	tracepoint_probe_unregister(&kvm_exit_tracepoint, on_guest_exit, NULL);
	tracepoint_synchronize_unregister();
}

module_init(attach);
module_exit(detach);
MODULE_DESCRIPTION("Lets kvmprof read guests' stack pointers on Intel's CPUs");
MODULE_LICENSE("Dual MIT/GPL");
