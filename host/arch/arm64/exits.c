/* The numbers are those of Arm's manuals: ESR_EL2, the system registers, SMCCC and PSCI. */
#include "host/arch/arm64/arm64.h"

#include <glib.h>

/* As ESR_EL2 has a register, without the direction and the general register between its parts. */
#define REGISTER(op1, crn, crm, op2) (3 << 20 | (op2) << 17 | (op1) << 14 | (crn) << 10 | (crm) << 1)
#define DEBUG_REGISTER(crn, crm, op2) (REGISTER(0, crn, crm, op2) & ~(1 << 20))

enum {
	REGISTER_MASK = 0x3ffc1e,
	IS_READ = 1,
	CALL_IS_64_BIT = 1 << 30,
};

struct named_number {
	uint32_t number;
	const char *name;
};

static const struct named_number registers[] = {
	{ DEBUG_REGISTER(0, 2, 0), "MDCCINT_EL1" },
	{ DEBUG_REGISTER(0, 2, 2), "MDSCR_EL1" },
	{ DEBUG_REGISTER(1, 0, 4), "OSLAR_EL1" },
	{ DEBUG_REGISTER(1, 1, 4), "OSLSR_EL1" },
	{ DEBUG_REGISTER(1, 3, 4), "OSDLR_EL1" },
	{ REGISTER(0, 0, 0, 6), "REVIDR_EL1" },
	{ REGISTER(0, 0, 4, 0), "ID_AA64PFR0_EL1" },
	{ REGISTER(0, 0, 4, 1), "ID_AA64PFR1_EL1" },
	{ REGISTER(0, 0, 5, 0), "ID_AA64DFR0_EL1" },
	{ REGISTER(0, 0, 6, 0), "ID_AA64ISAR0_EL1" },
	{ REGISTER(0, 0, 6, 1), "ID_AA64ISAR1_EL1" },
	{ REGISTER(0, 0, 6, 2), "ID_AA64ISAR2_EL1" },
	{ REGISTER(0, 0, 7, 0), "ID_AA64MMFR0_EL1" },
	{ REGISTER(0, 0, 7, 1), "ID_AA64MMFR1_EL1" },
	{ REGISTER(0, 0, 7, 2), "ID_AA64MMFR2_EL1" },
	{ REGISTER(0, 1, 0, 0), "SCTLR_EL1" },
	{ REGISTER(0, 1, 0, 1), "ACTLR_EL1" },
	{ REGISTER(0, 2, 0, 0), "TTBR0_EL1" },
	{ REGISTER(0, 2, 0, 1), "TTBR1_EL1" },
	{ REGISTER(0, 2, 0, 2), "TCR_EL1" },
	{ REGISTER(0, 9, 14, 1), "PMINTENSET_EL1" },
	{ REGISTER(0, 9, 14, 2), "PMINTENCLR_EL1" },
	{ REGISTER(0, 12, 11, 1), "ICC_DIR_EL1" },
	{ REGISTER(0, 12, 11, 5), "ICC_SGI1R_EL1" },
	{ REGISTER(0, 12, 11, 6), "ICC_ASGI1R_EL1" },
	{ REGISTER(0, 12, 11, 7), "ICC_SGI0R_EL1" },
	{ REGISTER(0, 12, 12, 5), "ICC_SRE_EL1" },
	{ REGISTER(1, 0, 0, 0), "CCSIDR_EL1" },
	{ REGISTER(1, 0, 0, 1), "CLIDR_EL1" },
	{ REGISTER(3, 0, 0, 1), "CTR_EL0" },
	{ REGISTER(3, 9, 12, 0), "PMCR_EL0" },
	{ REGISTER(3, 9, 12, 1), "PMCNTENSET_EL0" },
	{ REGISTER(3, 9, 12, 2), "PMCNTENCLR_EL0" },
	{ REGISTER(3, 9, 12, 3), "PMOVSCLR_EL0" },
	{ REGISTER(3, 9, 13, 0), "PMCCNTR_EL0" },
	{ REGISTER(3, 9, 14, 0), "PMUSERENR_EL0" },
	{ REGISTER(3, 14, 0, 1), "CNTPCT_EL0" },
	{ REGISTER(3, 14, 2, 0), "CNTP_TVAL_EL0" },
	{ REGISTER(3, 14, 2, 1), "CNTP_CTL_EL0" },
	{ REGISTER(3, 14, 2, 2), "CNTP_CVAL_EL0" },
	{ 0 },
};

/* By their 32-bit numbers. */
static const struct named_number hypercalls[] = {
	{ 0x80000000, "SMCCC_VERSION" },
	{ 0x80000001, "SMCCC_ARCH_FEATURES" },
	{ 0x80003fff, "SMCCC_ARCH_WORKAROUND_3" },
	{ 0x80007fff, "SMCCC_ARCH_WORKAROUND_2" },
	{ 0x80008000, "SMCCC_ARCH_WORKAROUND_1" },
	{ 0x84000000, "PSCI_VERSION" },
	{ 0x84000001, "PSCI_CPU_SUSPEND" },
	{ 0x84000002, "PSCI_CPU_OFF" },
	{ 0x84000003, "PSCI_CPU_ON" },
	{ 0x84000004, "PSCI_AFFINITY_INFO" },
	{ 0x84000006, "PSCI_MIGRATE_INFO_TYPE" },
	{ 0x84000008, "PSCI_SYSTEM_OFF" },
	{ 0x84000009, "PSCI_SYSTEM_RESET" },
	{ 0x8400000a, "PSCI_FEATURES" },
	{ 0x8400000e, "PSCI_SYSTEM_SUSPEND" },
	{ 0x84000012, "PSCI_SYSTEM_RESET2" },
	{ 0x84000050, "TRNG_VERSION" },
	{ 0x84000051, "TRNG_FEATURES" },
	{ 0x84000053, "TRNG_RND" },
	{ 0x85000020, "PV_TIME_FEATURES" },
	{ 0x85000021, "PV_TIME_ST" },
	{ 0x86000000, "KVM_FEATURES" },
	{ 0x86000001, "KVM_PTP" },
	{ 0x8600ff01, "VENDOR_HYP_CALL_UID" },
	{ 0 },
};

static const struct named_number exception_classes[] = {
	{ 0x00, "undefined instruction" },
	{ 0x07, "FP access" },
	{ 0x0d, "branch target" },
	{ 0x15, "SVC" },
	{ 0x18, "system register" },
	{ 0x1c, "pointer authentication" },
	{ 0x20, "instruction abort at EL0" },
	{ 0x21, "instruction abort" },
	{ 0x22, "PC alignment" },
	{ 0x24, "data abort at EL0" },
	{ 0x25, "data abort" },
	{ 0x26, "SP alignment" },
	{ 0x31, "breakpoint" },
	{ 0x33, "software step" },
	{ 0x35, "watchpoint" },
	{ 0x3c, "BRK" },
	{ 0 },
};

static const char *find_name(const struct named_number *known, uint64_t number)
{
	while (known->name && known->number != number)
		known++;
	return known->name;
}

static const char *access_name(struct access access)
{
	if (access.device == DEVICE_WAIT)
		return access.address ? "WFE" : "WFI";
	return access.device == DEVICE_MSR
		       ? find_name(registers, access.address)
		       : find_name(hypercalls, access.address & ~(uint64_t)CALL_IS_64_BIT);
}

static struct access decode_msr(uint64_t syndrome)
{
	return (struct access){ DEVICE_MSR, !(syndrome & IS_READ), syndrome & REGISTER_MASK };
}

/* An exception's class stands for its vector. KVM does not have the guest's FAR_EL1 at an exit. */
static struct fault describe_exception(uint8_t vector, uint64_t error, uint64_t address)
{
	return (struct fault){ FAULT_EXCEPTION, vector, true };
}

static const char *vector_name(uint8_t vector)
{
	return find_name(exception_classes, vector);
}

/* "KIND: HSR_EC: 0x... (NAME), ...", where only traps have a NAME. Older kernels print no KIND. */
static void find_reason(const char *printed, const char **ret_before, const char **ret_after)
{
	bool is_trap = g_str_has_prefix(printed, "TRAP") || g_str_has_prefix(printed, "HSR_EC");

	*ret_before = is_trap ? "(" : "";
	*ret_after = is_trap ? ")" : ":";
}

const struct arch_exits arm64_exits = {
	.fields = { .reason = "exit_reason|esr_ec",
		    .reason_class = "ret|idx",
		    .address = "vcpu_pc",
		    .msr_number = "hsr",
		    .hypercall_number = "r0",
		    .wait_spins = "is_wfe",
		    .fault_address = "hxfar",
		    .fault_error = "hsr" },
	.tracepoints = { "kvm:kvm_handle_sys_reg", "kvm:kvm_hvc_arm64", "kvm:kvm_wfx_arm64" },
	.find_reason = find_reason,
	.halts = (const char *const[]){ "WFx", NULL },
	.windows = (const char *const[]){ NULL },
	.host_interrupts = (const char *const[]){ "IRQ", NULL },
	.nested_entries = (const char *const[]){ NULL },
	.decode_msr = decode_msr,
	.describe_exception = describe_exception,
	.vector_name = vector_name,
	.access_name = access_name,
};
