/* One table for each architecture of all that the rest of guest/ needs to know about it. */
#pragma once

#include "guest/capture/capture.h"
#include "guest/memory/paging.h"
#include "host/stacks/machine_state.h"

struct guest_arch {
	const struct paging_format *paging;
	/*
	 * Where KVM cannot be asked for a VM's memory slots, the caller tries the layouts that hypervisors
	 * use and keeps the one in which the guest's structures make sense. This replaces @ram's slots with
	 * one of them. @first chooses the place of address 0, and @variant the rest. Both count from 0.
	 * Returns false past the last. NULL if the kernel cannot be found without KVM either.
	 */
	bool (*try_ram_layout)(struct guest_ram *ram, size_t first, size_t variant);
	uint64_t firmware_end; /* Only firmware runs at addresses below it. */

	unsigned sp_register, fp_register; /* The stack and frame pointers' numbers in a struct registers. */
	/* Those that the capture has, with @pc as the program counter. */
	struct registers (*capture_registers)(const struct capture *capture, uint64_t pc);

	/* What its code is unwound by: the host's own table, or one for a 32-bit mode. */
	const struct arch *(*capture_arch)(const struct capture *capture);

	const struct bare_walker *bare_walker; /* Or NULL. */
	const struct sp_finder *sp_finder; /* NULL if captures always have a program's stack pointer. */
	unsigned exception_argument; /* Which one of a selftest's UCALL_UNHANDLED tells the kind of exception.
				      */
	/* Whether the code at @at in @code puts both of an assertion's constants in registers. */
	bool (*loads_assertion)(struct cursor code, size_t at, uint64_t expression_address, uint32_t line);

	const struct linux_arch *linux_arch;
};

/* The architecture of this host's guests. */
const struct guest_arch *guest_arch_native(void);
