/* What capstone 4 lacks or misreads in x86 code. Hypervisors and their guests use much of it. */
#pragma once

#include "host/arch/x86/encoding.h"

#include <capstone/capstone.h>

/* The name of the instruction at @code, if it is one that capstone lacks and has no operands. Or NULL. */
const char *x86_errata_name(struct cursor code, size_t *ret_size);

bool x86_errata_is_misread(const cs_insn *decoded, struct x86_encoding encoding);
