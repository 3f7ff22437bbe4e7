/* The outline of an x86 instruction, in the encodings to which new extensions are added. */
#pragma once

#include "host/base/cursor.h"

struct x86_encoding {
	size_t size; /* 0 for any other encoding, and for an instruction that is cut short. */
	uint8_t prefix; /* 0x66, 0xf2 or 0xf3, which can make it another instruction; or 0. */
	uint8_t group; /* Of a two-byte opcode, the byte after 0x0f; or 0. */
};

struct x86_encoding x86_encoding_read(struct cursor code, bool is_64_bit);
