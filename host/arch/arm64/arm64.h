/* The table for arm64, and its parts. */
#pragma once

#include "host/arch/arch.h"
#include "host/arch/exits.h"
#include "host/arch/instructions.h"

extern const struct arch arch_arm64;
extern const struct arch_exits arm64_exits;
extern const struct arch_instructions arm64_instructions;

uint64_t arm64_place_raw_kernel(uint8_t *bytes, size_t size);
