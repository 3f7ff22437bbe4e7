#include "host/stacks/dwarf_expression.h"

#include <dwarf.h>

enum {
	MAX_DEPTH = 16
};

static bool read_operand(const Dwarf_Op *op, const struct expression_input *input, uint64_t *ret)
{
	bool wide = op->atom == DW_OP_bregx;

	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
		*ret = op->atom - DW_OP_lit0;
	} else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
		*ret = op->number;
	} else if (op->atom == DW_OP_call_frame_cfa) {
		*ret = input->frame_address;
	} else if (wide || (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)) {
		if (!registers_get(input->registers, wide ? op->number : op->atom - (uint64_t)DW_OP_breg0,
				   ret))
			return false;
		*ret += wide ? op->number2 : op->number;
	} else {
		return false;
	}
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_input *input,
			 uint64_t *ret)
{
	uint64_t stack[MAX_DEPTH];
	size_t depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (depth < MAX_DEPTH && read_operand(op, input, &stack[depth]))
			depth++;
		else if (depth && op->atom == DW_OP_plus_uconst)
			stack[depth - 1] += op->number;
		else if (depth > 1 && combine(op->atom, &stack[depth - 2], stack[depth - 1]))
			depth--;
		else if (!depth || op->atom != DW_OP_deref ||
			 !stack_read(input->memory, stack[depth - 1], &stack[depth - 1]))
			return false;
	}
	*ret = depth ? stack[depth - 1] : 0;
	return depth > 0;
}

bool expression_load(const Dwarf_Op *ops, size_t count, const struct expression_input *input, uint64_t *ret)
{
	if (count == 1 && ops->atom == DW_OP_regx)
		return registers_get(input->registers, ops->number, ret);
	if (count && ops[count - 1].atom == DW_OP_stack_value)
		return expression_evaluate(ops, count - 1, input, ret);
	return expression_evaluate(ops, count, input, ret) && stack_read(input->memory, *ret, ret);
}
