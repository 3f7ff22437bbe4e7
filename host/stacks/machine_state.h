/* What an unwinder works on: a thread's registers, and the copied parts of its stacks. */
#pragma once

#include "host/base/cursor.h"

/* Registers go by their DWARF numbers. The program counter has a place of its own after them. */
enum {
	X86_AX = 0,
	X86_DX,
	X86_CX,
	X86_BX,
	X86_SI,
	X86_DI,
	X86_BP,
	X86_SP,
	X86_R8,
	X86_R10 = 10,
	X86_R13 = 13,
	X86_REGISTERS = 16,
	ARM64_FP = 29,
	ARM64_LR,
	ARM64_SP,

	REGISTER_PC = 32,
	MAX_STACK_SEGMENTS = 4,
};

#define ARM64_ADDRESS_MASK ((1ULL << 48) - 1)

struct registers {
	uint64_t known; /* A bit for each. */
	uint64_t values[REGISTER_PC + 1];
};

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1ULL << number;
}

static inline bool registers_get(const struct registers *registers, uint64_t number, uint64_t *ret)
{
	if (number > REGISTER_PC || !(registers->known >> number & 1))
		return false;
	*ret = registers->values[number];
	return true;
}

struct stack_segment {
	uint64_t address;
	size_t size;
	const uint8_t *bytes; /* Borrowed. */
};

struct stack_memory {
	size_t count;
	struct stack_segment segments[MAX_STACK_SEGMENTS];
};

static inline bool stack_read(const struct stack_memory *memory, uint64_t address, uint64_t *ret)
{
	for (size_t i = 0; i < memory->count; i++) {
		const struct stack_segment *segment = &memory->segments[i];
		uint64_t within = address - segment->address;
		if (within < segment->size && segment->size - within >= sizeof(*ret)) {
			memcpy(ret, segment->bytes + within, sizeof(*ret));
			return true;
		}
	}
	return false;
}
