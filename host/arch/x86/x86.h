/* The tables for 64-bit and 32-bit x86, and their parts. */
#pragma once

#include "host/arch/arch.h"
#include "host/arch/exits.h"
#include "host/arch/instructions.h"

extern const struct arch arch_x86_64, arch_i386;
extern const struct arch_exits x86_exits;
extern const struct arch_instructions x86_64_instructions, i386_instructions;
