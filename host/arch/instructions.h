/* An architecture's machine code: how capstone decodes it, and what linkers generate. */
#pragma once

#include "host/base/cursor.h"

enum {
	LONGEST_INSTRUCTION = 15 /* Of any architecture. */
};

struct instruction {
	size_t size;
	/* Valid until the next is decoded. Both are NULL if only the size is known. */
	const char *mnemonic, *operands;
	bool has_target; /* It names an address: where it branches to, or data relative to itself. */
	bool is_branch;
	uint64_t target;
};

struct cs_insn;

struct arch_instructions {
	int capstone_arch, capstone_mode;
	bool has_two_syntaxes; /* AT&T's and Intel's. */
	/* The instruction at @code. @decoded is capstone's reading, with details, or NULL if it has none. */
	struct instruction (*read)(struct cursor code, const struct cs_insn *decoded);

	/* The GOT slot that the PLT stub at @address jumps through, or 0. May be NULL. */
	uint64_t (*plt_slot)(struct cursor stub, uint64_t address);
	unsigned irelative_relocation;

	/*
	 * The one-byte instructions that fill the gaps between functions, as a string. NULL unless the starts
	 * of instructions are irregular enough to tell a kernel's slide.
	 */
	const char *padding;
};
