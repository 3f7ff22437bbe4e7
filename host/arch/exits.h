/* What an architecture's kvm_exit tracepoint says, and what that means. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What went wrong in the guest, as far as an exit tells. */
struct fault {
	enum {
		FAULT_NONE,
		FAULT_EXCEPTION, /* The guest's own exception, which KVM intercepts. */
		FAULT_DELIVERING, /* The exit came while an exception was being delivered to the guest. */
		FAULT_INJECTED,
		FAULT_TRIPLE, /* The vector is that of the exception being delivered, if the exit tells. */
		FAULT_MEMORY, /* In the host's page tables. The address is guest-physical on x86. */
	} kind;
	uint8_t vector;
	bool has_vector, has_error, has_address;
	uint64_t error, address;
	const char *vector_name; /* Such as "#PF", or NULL. */
};

enum device {
	DEVICE_NONE,
	DEVICE_PORT,
	DEVICE_MMIO,
	DEVICE_MSR, /* Or a system register. */
	DEVICE_HYPERCALL, /* Its address is the number of the call. */
	DEVICE_WAIT, /* Its address is 1 for a pause in a loop that spins, and 0 for a halt. */
};

struct access {
	enum device device;
	bool is_write;
	uint64_t address;
};

/* The values of one kvm_exit. A field that the kernel lacks is 0. */
struct exit_fields {
	uint64_t reason, reason_class, info1, info2, interruption, error;
	bool has_info;
};

struct exit_details {
	struct fault fault;
	struct access access; /* For when the access's own tracepoint was not recorded. */
	uint64_t reason_flags; /* Bits of the reason that are no part of its name. */
	bool is_host_interrupt; /* Whatever its reason's name. */
	bool address_is_undefined; /* The CPU need not have saved the guest's program counter. */
};

struct arch_exits {
	/* The names of the tracepoints' fields, or NULL. Spellings are parted by '|'. */
	struct {
		/* kvm_exit. Reasons are numbered within their class. */
		const char *reason, *reason_class, *address, *info1, *info2, *interruption, *error;
		const char *msr_number, *msr_is_write, *hypercall_number,
			*wait_spins; /* Those of @tracepoints. */
		const char *fault_address, *fault_error; /* kvm_guest_fault */
	} fields;
	struct {
		const char *msr, *hypercall, *wait; /* Each may be NULL. */
	} tracepoints;

	/* The reason's name is in what kvm_exit prints, between the first @ret_before and @ret_after. */
	void (*find_reason)(const char *printed, const char **ret_before, const char **ret_after);
	/* Reasons by name. Each list ends in NULL. */
	const char *const *halts, *const *host_interrupts, *const *nested_entries;
	const char *const
		*windows; /* The chance to inject an interrupt, which strikes whatever instruction is next. */

	/* Each may be NULL, and those that give names may return NULL. */
	struct access (*decode_msr)(uint64_t number); /* Where that field tells the direction too. */
	void (*decode)(const struct exit_fields *exit, struct exit_details *ret);
	/* An exception as its handler has it. @address is that of the last page fault. */
	struct fault (*describe_exception)(uint8_t vector, uint64_t error, uint64_t address);
	const char *(*vector_name)(uint8_t vector);
	const char *(*access_name)(struct access access); /* Of an MSR, a hypercall or a wait. */
};
