#include "guest/arch/x86_64/stub_code.h"

#include "guest/arch/x86_64/bpf/registers.h"
#include "guest/arch/x86_64/branches.h"
#include "guest/arch/x86_64/x86_64.h"

enum {
	MOST_INSTRUCTIONS = 100,
	MOST_PUSHED = 32,
	LONGEST_KNOWN = 6,
	NO_SOURCE = 16,
};

/* What is pushed from here on is not in the copy of the stack. */
struct emulation {
	const struct stack_memory *memory;
	struct registers registers;
	uint64_t sp; /* Without those pushes. */
	size_t depth;
	struct pushed_word {
		uint64_t value;
		bool is_known;
	} pushed[MOST_PUSHED];
};

static unsigned number_of(const struct emulation *state, unsigned encoded)
{
	return x86_dwarf_register(encoded, state->memory->is_32_bit);
}

static bool push(struct emulation *state, unsigned source)
{
	if (state->depth == MOST_PUSHED)
		return false;
	struct pushed_word *word = &state->pushed[state->depth++];
	word->is_known = source != NO_SOURCE &&
			 registers_get(&state->registers, number_of(state, source), &word->value);
	return true;
}

static struct pushed_word pop(struct emulation *state)
{
	struct pushed_word word = { 0 };

	if (state->depth)
		return state->pushed[--state->depth];
	word.is_known = stack_read(state->memory, state->sp, &word.value);
	state->sp += stack_word_size(state->memory);
	return word;
}

static bool load(struct emulation *state, unsigned target, struct pushed_word word)
{
	state->registers.known &= ~(1ULL << number_of(state, target));
	if (word.is_known)
		registers_set(&state->registers, number_of(state, target), word.value);
	return target != KVM_REG_SP;
}

static bool add_to_sp(struct emulation *state, int bytes)
{
	int words = bytes / (int)stack_word_size(state->memory);

	for (; words > 0; words--)
		pop(state);
	while (words < 0 && push(state, NO_SOURCE))
		words++;
	return !words;
}

/* PUSHA and POPA. */
static bool move_all(struct emulation *state, bool pushes)
{
	bool fits = true;

	for (unsigned i = 0; i < 8; i++) {
		if (pushes)
			fits &= push(state, i);
		else
			load(state, 7 - i, pop(state));
	}
	return fits;
}

/* Returns the length of an instruction that is no branch, after its REX prefix, or 0. */
static size_t execute(struct emulation *state, const uint8_t *code, uint8_t rex)
{
	unsigned high = rex & 1 ? 8 : 0;

	switch (code[0]) {
	case 0x50 ... 0x57:
		return push(state, high | (code[0] & 7));
	case 0x58 ... 0x5f:
		return load(state, high | (code[0] & 7), pop(state));
	case 0x60:
	case 0x61:
		return move_all(state, code[0] == 0x60);
	case 0x68:
	case 0x6a:
		return push(state, NO_SOURCE) ? (code[0] == 0x68 ? 5 : 2) : 0;
	case 0x83: /* ADD and SUB of a byte to the stack pointer. */
		return !high && (code[1] == 0xc4 || code[1] == 0xec) &&
				       add_to_sp(state, code[1] == 0xc4 ? (int8_t)code[2] : -(int8_t)code[2])
			       ? 3
			       : 0;
	case 0x89: /* MOV between registers. */
		return code[1] >> 6 == 3 && load(state, high | (code[1] & 7), (struct pushed_word){ 0 }) ? 2
													 : 0;
	case OPCODE_CALL:
		return 5;
	case 0x90: /* NOP, CLI, STI and CLD. */
	case 0xfa ... 0xfc:
		return 1;
	default:
		return 0;
	}
}

static bool leave(struct emulation *state, bool is_iret, struct unwind_frame *frame, struct interruption *ret)
{
	const struct stack_memory *memory = state->memory;
	uint64_t word = stack_word_size(memory), pc, cs = 0, sp = state->sp + (is_iret ? 3 : 1) * word;

	if (state->depth || !stack_read(memory, state->sp, &pc) ||
	    (is_iret && !stack_read(memory, state->sp + word, &cs)))
		return false;
	/* A 32-bit CPU pushes the stack pointer only when it leaves user mode. */
	if (is_iret && (!memory->is_32_bit || cs & 3) && !stack_read(memory, sp, &sp))
		return false;
	if (is_iret && !(stack_read(memory, state->sp - word, &ret->error) &&
			 stack_read(memory, state->sp - 2 * word, &ret->vector)))
		ret->vector = UINT64_MAX;
	*frame = (struct unwind_frame){ state->registers, is_iret, state->sp + word };
	registers_set(&frame->registers, number_of(state, KVM_REG_SP), sp);
	registers_set(&frame->registers, REGISTER_PC, pc);
	return true;
}

bool stub_follow(const struct elf_file *file, uint64_t address, const struct stack_memory *memory,
		 struct unwind_frame *frame, struct interruption *ret)
{
	struct emulation state = { memory, frame->registers };

	state.sp = frame->registers.values[number_of(&state, KVM_REG_SP)];
	for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
		struct cursor bytes = elf_file_bytes_at(file, address);
		uint8_t padded[1 + LONGEST_KNOWN] = { 0 };
		if (!bytes.size)
			return false;
		memcpy(padded, bytes.data, MIN(bytes.size, sizeof(padded)));
		uint8_t rex = !memory->is_32_bit && padded[0] >> 4 == 4 ? padded[0] : 0;
		const uint8_t *code = padded + (rex != 0);
		address += rex != 0;
		if (code[0] == 0xc3 || code[0] == 0xcf)
			return leave(&state, code[0] == 0xcf, frame, ret);
		if (code[0] == OPCODE_JUMP || code[0] == OPCODE_SHORT_JUMP) {
			address = direct_jump_target(code, address);
			continue;
		}
		size_t length = execute(&state, code, rex);
		if (!length)
			return false;
		address += length;
	}
	return false;
}
