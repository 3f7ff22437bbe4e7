/* Reads calls and jumps from their bytes, without decoding what lies around them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
	LONGEST_CALL = 7,
	OPCODE_CALL = 0xe8,
	OPCODE_JUMP = 0xe9,
	OPCODE_SHORT_JUMP = 0xeb,
	OPCODE_INT3 = 0xcc,
	OPCODE_INDIRECT = 0xff,
};

/* How well a call explains that a function runs. */
enum call_link {
	LINK_NONE,
	LINK_INDIRECT, /* The call went through a pointer, so it could have led anywhere. */
	LINK_DIRECT, /* It calls the function, or one that jumps to it. */
};

static inline uint64_t relative_target(uint64_t next_instruction, const uint8_t *distance)
{
	int32_t value;

	memcpy(&value, distance, sizeof(value));
	return next_instruction + (uint64_t)value;
}

/* The length of the instruction at @code if it is a call through a register or memory, else 0. */
static inline size_t indirect_call_length(const uint8_t *code)
{
	unsigned mode = code[1] >> 6, base = code[1] & 7;

	if (code[0] != OPCODE_INDIRECT || (code[1] >> 3 & 7) != 2)
		return 0;
	if (mode == 3)
		return 2;
	bool absolute = mode == 0 && (base == 4 ? code[2] & 7 : base) == 5;
	return 2 + (base == 4) + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

/* @before holds the LONGEST_CALL bytes before a return address, and one more. */
static inline bool ends_in_indirect_call(const uint8_t *before)
{
	for (size_t length = 2; length <= LONGEST_CALL; length++) {
		if (indirect_call_length(before + LONGEST_CALL - length) == length)
			return true;
	}
	return false;
}

/* Where the six bytes at @code, which lie at @address, lead if they start a direct jump. Else 0. */
static inline uint64_t direct_jump_target(const uint8_t *code, uint64_t address)
{
	if (code[0] == OPCODE_JUMP)
		return relative_target(address + 5, code + 1);
	if (code[0] == 0x0f && code[1] >> 4 == 8)
		return relative_target(address + 6, code + 2);
	return code[0] == OPCODE_SHORT_JUMP ? address + 2 + (uint64_t)(int8_t)code[1] : 0;
}
