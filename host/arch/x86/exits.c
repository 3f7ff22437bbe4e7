/* The numbers are those of Intel's and AMD's manuals. */
#include "host/arch/x86/x86.h"

#include <glib.h>

enum {
	ISA_VMX = 1,
	ISA_SVM = 2,

	VMX_EXCEPTION = 0,
	VMX_TRIPLE_FAULT = 2,
	VMX_PORT = 30,
	VMX_EPT_VIOLATION = 48,
	VMX_REASON_MASK = 0xffff,
	EVENT_NMI = 2,
	SVM_FIRST_EXCEPTION = 0x40,
	SVM_PORT = 0x7b,
	SVM_SHUTDOWN = 0x7f,
	SVM_NESTED_PAGE_FAULT = 0x400,

	EXCEPTIONS = 32,
	PAGE_FAULT = 14,
	VECTORS_WITH_ERROR = 1 << 8 | 0x1f << 10 | 1 << 17 | 1 << 21,
};

/* Both vendors describe an event in one word: its vector, its type, whether it has an error code, and a valid
 * bit. */
static struct fault describe_event(uint64_t event, uint64_t error, int kind)
{
	uint64_t type = event >> 8 & 7;

	if (!(event >> 31) || (type != 3 && type != 6))
		return (struct fault){ FAULT_NONE };
	return (struct fault){ kind, (uint8_t)event, true, event >> 11 & 1, .error = error };
}

/* info2 is the event that was being delivered. The tracepoint has neither its error code nor a violation's
 * gpa. */
static struct fault vmx_fault(const struct exit_fields *exit, uint16_t reason)
{
	struct fault pending =
		describe_event(exit->info2, 0, reason == VMX_TRIPLE_FAULT ? FAULT_TRIPLE : FAULT_DELIVERING);

	pending.has_error = false;
	if (!pending.kind && reason == VMX_TRIPLE_FAULT)
		return (struct fault){ FAULT_TRIPLE };
	if (!pending.kind && reason == VMX_EPT_VIOLATION)
		return (struct fault){ FAULT_MEMORY, .has_error = true, .error = exit->info1 };
	if (reason != VMX_EXCEPTION)
		return pending;
	struct fault fault = describe_event(exit->interruption, exit->error, FAULT_EXCEPTION);
	fault.has_address = fault.kind && fault.vector == PAGE_FAULT;
	fault.address = exit->info1;
	return fault;
}

static struct fault describe_exception(uint8_t vector, uint64_t error, uint64_t address)
{
	return (struct fault){
		FAULT_EXCEPTION,      vector, true,   vector < EXCEPTIONS && VECTORS_WITH_ERROR >> vector & 1,
		vector == PAGE_FAULT, error,  address
	};
}

static struct fault svm_fault(const struct exit_fields *exit, uint64_t reason)
{
	uint64_t vector = reason - SVM_FIRST_EXCEPTION, error = exit->info1, address = exit->info2;

	if (vector < EXCEPTIONS)
		return describe_exception((uint8_t)vector, error, address);
	struct fault pending = describe_event(exit->interruption, exit->error,
					      reason == SVM_SHUTDOWN ? FAULT_TRIPLE : FAULT_DELIVERING);
	if (!pending.kind && reason == SVM_SHUTDOWN)
		return (struct fault){ FAULT_TRIPLE };
	return !pending.kind && reason == SVM_NESTED_PAGE_FAULT
		       ? (struct fault){ FAULT_MEMORY, 0, false, true, true, error, address }
		       : pending;
}

/* Most exits have none, and describing that would take longer than all the rest. */
static bool may_have_fault(const struct exit_fields *exit, bool is_vmx, uint64_t reason)
{
	if (is_vmx)
		return exit->info2 >> 31 || reason == VMX_EXCEPTION || reason == VMX_TRIPLE_FAULT ||
		       reason == VMX_EPT_VIOLATION;
	return exit->interruption >> 31 || reason - SVM_FIRST_EXCEPTION < EXCEPTIONS ||
	       reason == SVM_SHUTDOWN || reason == SVM_NESTED_PAGE_FAULT;
}

static void decode(const struct exit_fields *exit, struct exit_details *ret)
{
	bool is_vmx = exit->reason_class == ISA_VMX;

	if (!is_vmx && exit->reason_class != ISA_SVM)
		return;
	ret->reason_flags = is_vmx ? exit->reason & ~(uint64_t)VMX_REASON_MASK : 0;
	uint64_t reason = exit->reason - ret->reason_flags;
	ret->is_host_interrupt = is_vmx && reason == VMX_EXCEPTION && exit->interruption >> 31 &&
				 (exit->interruption >> 8 & 7) == EVENT_NMI;
	if (may_have_fault(exit, is_vmx, reason))
		ret->fault = is_vmx ? vmx_fault(exit, (uint16_t)reason) : svm_fault(exit, reason);
	/* AMD leaves the VMCB's guest state undefined after a shutdown. */
	ret->address_is_undefined = !is_vmx && ret->fault.kind == FAULT_TRIPLE;
	if (exit->has_info && reason == (is_vmx ? VMX_PORT : SVM_PORT))
		ret->access = (struct access){ DEVICE_PORT, !(exit->info1 & (is_vmx ? 8 : 1)),
					       (uint16_t)(exit->info1 >> 16) };
}

static const char *vector_name(uint8_t vector)
{
	static const char *const names[] = { "#DE", "#DB", "NMI", "#BP", "#OF", "#BR", "#UD", "#NM",
					     "#DF", NULL,  "#TS", "#NP", "#SS", "#GP", "#PF", NULL,
					     "#MF", "#AC", "#MC", "#XM", "#VE", "#CP" };
	return vector < G_N_ELEMENTS(names) ? names[vector] : NULL;
}

static const char *access_name(struct access access)
{
	static const struct {
		uint32_t number;
		const char *name;
	} known[] = {
		{ 0x10, "TSC" },
		{ 0x1b, "APIC_BASE" },
		{ 0x34, "SMI_COUNT" },
		{ 0x3a, "FEATURE_CONTROL" },
		{ 0x3b, "TSC_ADJUST" },
		{ 0x48, "SPEC_CTRL" },
		{ 0x49, "PRED_CMD" },
		{ 0x8b, "MICROCODE_REVISION" },
		{ 0xe7, "MPERF" },
		{ 0xe8, "APERF" },
		{ 0x10a, "ARCH_CAPABILITIES" },
		{ 0x10b, "FLUSH_CMD" },
		{ 0x174, "SYSENTER_CS" },
		{ 0x175, "SYSENTER_ESP" },
		{ 0x176, "SYSENTER_EIP" },
		{ 0x1a0, "MISC_ENABLE" },
		{ 0x1c4, "XFD" },
		{ 0x1d9, "DEBUGCTL" },
		{ 0x277, "PAT" },
		{ 0x2ff, "MTRR_DEF_TYPE" },
		{ 0x38d, "FIXED_CTR_CTRL" },
		{ 0x38e, "PERF_GLOBAL_STATUS" },
		{ 0x38f, "PERF_GLOBAL_CTRL" },
		{ 0x6e0, "TSC_DEADLINE" },
		{ 0x802, "X2APIC_ID" },
		{ 0x808, "X2APIC_TPR" },
		{ 0x80b, "X2APIC_EOI" },
		{ 0x830, "X2APIC_ICR" },
		{ 0x832, "X2APIC_LVT_TIMER" },
		{ 0x834, "X2APIC_LVT_PMI" },
		{ 0x838, "X2APIC_TIMER_INITIAL" },
		{ 0x839, "X2APIC_TIMER_CURRENT" },
		{ 0x83f, "X2APIC_SELF_IPI" },
		{ 0xda0, "XSS" },
		{ 0x40000020, "HV_TIME_REF_COUNT" },
		{ 0x40000070, "HV_EOI" },
		{ 0x40000071, "HV_ICR" },
		{ 0x400000b0, "HV_STIMER0_CONFIG" },
		{ 0x400000b1, "HV_STIMER0_COUNT" },
		{ 0x4b564d00, "KVM_WALL_CLOCK" },
		{ 0x4b564d01, "KVM_SYSTEM_TIME" },
		{ 0x4b564d02, "KVM_ASYNC_PF_EN" },
		{ 0x4b564d03, "KVM_STEAL_TIME" },
		{ 0x4b564d04, "KVM_PV_EOI_EN" },
		{ 0x4b564d05, "KVM_POLL_CONTROL" },
		{ 0x4b564d07, "KVM_ASYNC_PF_ACK" },
		{ 0xc0000080, "EFER" },
		{ 0xc0000081, "STAR" },
		{ 0xc0000082, "LSTAR" },
		{ 0xc0000100, "FS_BASE" },
		{ 0xc0000101, "GS_BASE" },
		{ 0xc0000102, "KERNEL_GS_BASE" },
		{ 0xc0000103, "TSC_AUX" },
		{ 0xc0010015, "HWCR" },
		{ 0xc0010117, "VM_HSAVE_PA" },
		{ 0xc001011f, "VIRT_SPEC_CTRL" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		if (access.device == DEVICE_MSR && known[i].number == access.address)
			return known[i].name;
	}
	return NULL;
}

/* "... reason NAME rip ..." */
static void find_reason(const char *printed, const char **ret_before, const char **ret_after)
{
	*ret_before = "reason ";
	*ret_after = " rip ";
}

const struct arch_exits x86_exits = {
	.fields = { .reason = "exit_reason",
		    .reason_class = "isa",
		    .address = "guest_rip",
		    .info1 = "info1",
		    .info2 = "info2",
		    .interruption = "intr_info",
		    .error = "error_code",
		    .msr_number = "ecx",
		    .msr_is_write = "write" },
	.tracepoints = { "kvm:kvm_msr" },
	.find_reason = find_reason,
	.halts = (const char *const[]){ "HLT", "hlt", "idle-halt", "vmgexit_ap_hlt_loop", NULL },
	.host_interrupts =
		(const char *const[]){ "EXTERNAL_INTERRUPT", "PREEMPTION_TIMER", "interrupt", "nmi", NULL },
	.windows = (const char *const[]){ "vintr", "smi", "INTERRUPT_WINDOW", "PENDING_INTERRUPT",
					  "NMI_WINDOW", NULL },
	.nested_entries = (const char *const[]){ "vmrun", "VMLAUNCH", "VMRESUME", NULL },
	.decode = decode,
	.describe_exception = describe_exception,
	.vector_name = vector_name,
	.access_name = access_name,
};
