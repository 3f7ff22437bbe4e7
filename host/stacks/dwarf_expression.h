/* Evaluates the DWARF expressions in call frame information. */
#pragma once

#include "host/stacks/machine_state.h"

#include <elfutils/libdw.h>

struct expression_input {
	const struct registers *registers;
	const struct stack_memory *memory;
	uint64_t frame_address; /* The CFA. */
};

/* The value of the expression. Fails on an unknown operation, register or byte of memory. */
bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_input *input,
			 uint64_t *ret);

/* The content of the location that the expression describes. */
bool expression_load(const Dwarf_Op *ops, size_t count, const struct expression_input *input, uint64_t *ret);
