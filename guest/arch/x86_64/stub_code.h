/* Steps out of hand-written code that has no unwind rules, such as an exception's stub, by following it to
 * its return. */
#pragma once

#include "guest/unwind/program_unwinder.h"

/*
 * Replaces @frame, whose program counter is at @address in @file, with the one that the code returns to.
 * After an IRET that is exact, and @ret has all but its index. Returns false at an instruction that a stub
 * would not have.
 */
bool stub_follow(const struct elf_file *file, uint64_t address, const struct stack_memory *memory,
		 struct unwind_frame *frame, struct interruption *ret);
