/* A sample's fields after its raw data: branches, the user's registers and stack, and the memory access. */
#pragma once

#include "host/base/cursor.h"

#include <linux/perf_event.h>

struct sampled_registers {
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_NONE if there are none. */
	uint64_t mask;
	struct cursor values;
};

/* What the event does not sample is zero. */
struct sample_extras {
	struct cursor branches; /* The newest first. */
	uint64_t branch_slot; /* perf's hw_idx: the newest branch's LBR slot, or NO_BRANCH_SLOT. */
	struct sampled_registers user_registers;
	struct cursor user_stack; /* From the stack pointer up. */
	size_t stack_field_start, stack_field_end; /* In the record's body. */
	uint64_t weight, data_source, physical_address, cgroup, data_page_size, code_page_size;
};

#define NO_BRANCH_SLOT UINT64_MAX

void sample_extras_parse(struct cursor *cur, const struct perf_event_attr *attr, struct sample_extras *ret);

/* By its number in the kernel's asm/perf_regs.h. */
bool sampled_register(const struct sampled_registers *registers, unsigned number, uint64_t *ret);

struct branch {
	uint64_t from, to;
	bool mispredicted, predicted, in_transaction, aborted;
	uint16_t cycles; /* Since the branch before it; 0 where they are not counted. */
	uint8_t type;
};

enum {
	BRANCH_ENTRY_SIZE = 24
};

static inline size_t branches_count(const struct cursor *branches)
{
	return cursor_left(branches) / BRANCH_ENTRY_SIZE;
}

/* Reads the next branch entry. */
struct branch branch_parse(struct cursor *branches);
