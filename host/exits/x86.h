/* What x86's exits mean beyond their names: the numbers of Intel's and AMD's manuals. */
#pragma once

#include "host/exits/causes.h"

/* What went wrong in the guest, as far as an exit tells. */
struct fault {
	enum {
		FAULT_NONE,
		FAULT_EXCEPTION, /* The guest's own, which KVM intercepts. */
		FAULT_DELIVERING, /* The exit came while the guest took it. */
		FAULT_INJECTED,
		FAULT_TRIPLE, /* Its vector is what the guest was taking, if the exit tells. */
		FAULT_MEMORY, /* In the host's tables. The address is guest-physical on x86. */
	} kind;
	uint8_t vector;
	bool has_vector, has_error, has_address;
	uint64_t error, address;
};

struct fault x86_exit_fault(struct trace exit);

/* A port's access is in the exit itself, for when kvm_pio was not recorded. */
struct access x86_exit_access(struct trace exit);

/* "#PF" and so on, or NULL. */
const char *x86_vector_name(uint8_t vector);
/* Or NULL. */
const char *x86_msr_name(uint64_t number);
