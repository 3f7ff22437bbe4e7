/*
 * Finds a program's RSP, which Intel's CPUs keep in the VMCS. Each return address in the copied stack is
 * tried as that of the innermost function. It counts only if it unwinds to the thread's first function, and
 * each return address on the way follows a call that can lead to the frame below. A stale frame fails that
 * test at the first live one, unless that called through a pointer. Where such candidates disagree, the stack
 * has a gap.
 */
#pragma once

#include "guest/unwind/program_unwinder.h"

extern const struct sp_finder x86_64_sp_finder;
