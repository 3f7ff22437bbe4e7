/*
 * Unwinds code that runs with no operating system, by its frame records: its stack pointer is not known. A
 * vCPU starts with its frame pointer and its link register at 0.
 */
#pragma once

#include "guest/unwind/program_unwinder.h"

extern const struct bare_walker arm64_bare_walker;

/* See struct guest_arch. */
bool arm64_loads_assertion(struct cursor code, size_t at, uint64_t expression_address, uint32_t line);
