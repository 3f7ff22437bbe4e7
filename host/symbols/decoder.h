/* Machine instructions, decoded by capstone. That takes milliseconds to load, and few reports need it. */
#pragma once

#include "host/base/cursor.h"
#include "host/base/error.h"

enum {
	LONGEST_INSTRUCTION = 15
};

struct decoder;

struct instruction {
	size_t size;
	/* Valid until the next step. Both are NULL if only the size is known. */
	const char *mnemonic, *operands;
	bool has_target; /* It names an address: where it branches to, or data relative to itself. */
	bool is_branch;
	uint64_t target;
};

/* For an ELF machine: EM_X86_64, EM_386 or EM_AARCH64. */
struct error *decoder_create(unsigned machine, struct decoder **ret);
void decoder_destroy(struct decoder *decoder);
DEFINE_RELEASE(decoder)

/* Steps over the instruction at @code. Returns its size, or 0 if there is no whole and valid one. */
size_t decoder_step(struct decoder *decoder, struct cursor *code);

/* For x86, instead of AT&T's syntax. */
void decoder_use_intel_syntax(struct decoder *decoder);
/* The same step, for the instruction at @address. */
struct instruction decoder_read(struct decoder *decoder, struct cursor *code, uint64_t address);
