/* An architecture's registers and calling convention, as an unwinder needs them. */
#pragma once

#include "host/base/cursor.h"

/* Registers go by their DWARF numbers. The program counter has a number of its own after them. */
enum {
	REGISTER_PC = 32,
	NO_REGISTER,
};

struct arch_unwinding {
	unsigned register_count, sp, fp;
	unsigned link; /* Holds the return address after a call. Or NO_REGISTER. */
	unsigned pc_column; /* The number by which DWARF expressions read the program counter, or NO_REGISTER.
			     */
	uint32_t callee_saved; /* A bit for each. */
	uint64_t address_mask; /* Strips the signature from a return address. */
	bool frame_record_is_on_top; /* The caller's stack pointer is just above the saved FP and return
					address. */
	/* Whether @code, which starts @call_size bytes before @return_address, is a direct call of @target.
	 * Needed only with no @link. */
	bool (*calls)(struct cursor code, uint64_t return_address, uint64_t target);
	unsigned call_size;
	/* Where the code that returns from a signal's handler has no unwind rule: its first 8 bytes, and how
	 * far above the stack pointer the interrupted registers lie, by their numbers and with the program
	 * counter last. */
	uint64_t signal_return_code, signal_registers;
	uint64_t page_size; /* The smallest. */
	/* The register for each number in asm/perf_regs.h, or NO_REGISTER. */
	uint8_t from_perf[REGISTER_PC + 1];
	unsigned perf_link; /* The number of @link there. */
};
