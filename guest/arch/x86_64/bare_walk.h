/*
 * Unwinds code that runs with no operating system. Nothing there marks a stack's end, its assembly pushes
 * without telling the unwind rules, and it may have jumped to nowhere. So each step must lead to just after a
 * call.
 */
#pragma once

#include "guest/unwind/program_unwinder.h"

extern const struct bare_walker x86_bare_walker;

/* See struct guest_arch. */
bool x86_loads_assertion(struct cursor code, size_t at, uint64_t expression_address, uint32_t line);
