#include "guest/arch/arm64/bare_walk.h"

#include "guest/arch/arm64/arm64.h"

#define WORD sizeof(uint64_t)

enum {
	INSTRUCTION = 4,
	HANDLER_S_FRAME = (SAVED_PSTATE + 1) * WORD, /* What the vectors of selftests push. */
	LARGEST_FRAME = 4096,
	CONSTANTS_SPREAD = 16 * INSTRUCTION,
};

struct bare_walk {
	struct unwinder *unwinder;
	const struct unwind_job *job;
	struct chain *chain;
	uint64_t pc, link, fp;
};

static void *create(struct unwinder *unwinder)
{
	return unwinder;
}

static void destroy(void *state)
{
}

static struct code_place place_of(const struct bare_walk *walk, uint64_t address)
{
	return walk->job->find_code(walk->job->context, address);
}

/* 0 if no symbol covers it. */
static uint64_t function_start(const struct code_place *place)
{
	uint64_t start = 0;

	return place->binary && symtab_find(place->binary->symbols, place->address, &start) ? start : 0;
}

static bool follows_call(const struct code_place *call)
{
	struct cursor code =
		call->binary ? elf_file_bytes_at(call->binary->file, call->address) : (struct cursor){ 0 };
	uint32_t instruction = cursor_u32(&code);

	return instruction >> 26 == 0x25 || (instruction & 0xfefff000) == 0xd63f0000; /* BL, or any BLR. */
}

/* A function that has not made its frame record yet, or makes none, has its caller only in the link register.
 */
static bool has_caller_in_link(const struct bare_walk *walk)
{
	struct code_place callee = place_of(walk, walk->pc), call = place_of(walk, walk->link - INSTRUCTION);
	uint64_t saved = 0;

	stack_read(walk->job->memory, walk->fp + WORD, &saved);
	return walk->link != saved && follows_call(&call) && function_start(&call) != function_start(&callee);
}

static void add_interrupted(struct bare_walk *walk)
{
	chain_add(walk->chain, walk->job->marker);
	chain_add(walk->chain, address_is_marker(walk->pc) ? PERF_CONTEXT_MAX - 1 : walk->pc);
	if (has_caller_in_link(walk))
		chain_add(walk->chain, walk->link);
}

/* A vector makes no frame record, and has no unwind rule. Its registers lie above @below, and hold their own
 * end. */
static bool leave_vector(struct bare_walk *walk, uint64_t below)
{
	const struct stack_memory *memory = walk->job->memory;
	struct code_place place = place_of(walk, walk->pc - INSTRUCTION);
	uint64_t sp, fp;

	if (unwinder_has_rule(walk->unwinder, walk->job->arch, &place))
		return false;
	for (uint64_t at = below;
	     at - below < LARGEST_FRAME && stack_read(memory, at + KVM_REG_SP * WORD, &sp);
	     at += FRAME_RECORD_SIZE) {
		if (sp == at + HANDLER_S_FRAME && stack_read(memory, at + KVM_REG_FP * WORD, &fp) &&
		    fp == walk->fp)
			return stack_read(memory, at + KVM_REG_LR * WORD, &walk->link) &&
			       stack_read(memory, at + SAVED_PC * WORD, &walk->pc);
	}
	return false;
}

static void walk_stack(void *state, const struct unwind_job *job, struct chain *chain,
		       struct interruption *ret)
{
	const uint64_t *registers = job->registers.values;
	struct bare_walk walk = {
		state, job, chain, registers[REGISTER_PC], registers[KVM_REG_LR], registers[KVM_REG_FP]
	};

	add_interrupted(&walk);
	while (walk.fp && !chain_is_full(chain)) {
		uint64_t record = walk.fp;
		if (!stack_read(job->memory, record + WORD, &walk.pc) ||
		    !stack_read(job->memory, record, &walk.fp))
			break;
		struct code_place call = place_of(&walk, walk.pc - INSTRUCTION);
		if (!follows_call(&call)) {
			if (walk.fp)
				break;
			return;
		}
		chain_add(chain, walk.pc);
		if (!leave_vector(&walk, record))
			continue;
		ret->index = ret->index ? ret->index : chain->count;
		add_interrupted(&walk);
	}
	if (walk.fp)
		chain_add(chain, CONTEXT_CUT);
}

const struct bare_walker arm64_bare_walker = { false, create, destroy, walk_stack };

/* The line comes by MOVZ, and the lowest bits of the expression's address by an ADD nearby. */
bool arm64_loads_assertion(struct cursor code, size_t at, uint64_t expression_address, uint32_t line)
{
	if (at % INSTRUCTION || at < CONSTANTS_SPREAD || at > UINT32_MAX - CONSTANTS_SPREAD ||
	    (cursor_peek_u32(&code, (uint32_t)at, 0) & 0x7fffffe0) != (0x52800000 | line << 5))
		return false;
	for (size_t near = at - CONSTANTS_SPREAD; near < at + CONSTANTS_SPREAD; near += INSTRUCTION) {
		if ((cursor_peek_u32(&code, (uint32_t)near, 0) & 0xfffffc00) ==
		    (0x91000000 | (expression_address & 0xfff) << 10))
			return true;
	}
	return false;
}
