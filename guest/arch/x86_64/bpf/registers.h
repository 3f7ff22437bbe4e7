/* What an x86-64 capture's registers and kernel stack hold. The BPF program compiles this too. */
#pragma once

enum {
	/* Indexes of struct capture's registers, which are those of KVM's enum kvm_reg. */
	KVM_REG_AX = 0,
	KVM_REG_CX = 1,
	KVM_REG_SP = 4,
	KVM_REG_BP = 5,
	KVM_REG_DI = 7,
	KVM_REG_IP = 16,
	KVM_REGISTERS,

	/* Linux's struct pt_regs, which is part of its ABI. */
	SAVED_REGS_SIZE = 168,
	SAVED_REGS_BP = 32,
	SAVED_REGS_SP = 152,

	CALLER_S_FRAME = 1024, /* How far below RBP a return address is looked for, without RSP. */
};
