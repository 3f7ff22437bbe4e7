/* What an unwinder works on: a thread's registers, and the copied parts of its stacks. */
#pragma once

#include "host/arch/unwinding.h"
#include "host/base/cursor.h"

enum {
	MAX_STACK_SEGMENTS = 8
};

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
	bool is_32_bit; /* And little-endian. */
};

static inline size_t stack_word_size(const struct stack_memory *memory)
{
	return memory->is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
}

static inline bool stack_read(const struct stack_memory *memory, uint64_t address, uint64_t *ret)
{
	for (size_t i = 0; i < memory->count; i++) {
		const struct stack_segment *segment = &memory->segments[i];
		uint64_t within = address - segment->address;
		if (within < segment->size && segment->size - within >= stack_word_size(memory)) {
			*ret = 0;
			if (memory->is_32_bit)
				memcpy(ret, segment->bytes + within, sizeof(uint32_t));
			else
				memcpy(ret, segment->bytes + within, sizeof(*ret));
			return true;
		}
	}
	return false;
}
