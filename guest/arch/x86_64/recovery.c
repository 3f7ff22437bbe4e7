#include "guest/arch/x86_64/recovery.h"

#include "host/arch/x86/registers.h"

enum {
	MAX_CANDIDATES = 32,
	MOST_LEFTOVER_FRAMES = 2,
	FIRST_FRAME_ROOM = 256, /* A kernel thread's outermost frame lies just below its saved registers. */
};

struct sp_candidate {
	uint64_t sp;
	uint64_t caller_sp; /* Where the innermost frame ends. */
	bool direct; /* The innermost function is known to be called from there. */
};

struct sp_search {
	const struct recovery_job *job;
	struct registers registers;
	struct kernel_function leaf;
	struct orc_rule rule;
	struct kernel_stack *stack;
	size_t count;
	struct sp_candidate found[MAX_CANDIDATES];
	size_t direct_count;
	uint64_t direct_pcs[MAX_KERNEL_FRAMES]; /* The frames of the first direct candidate. */
};

static bool reaches_top(const struct kernel_stack *stack, uint64_t top)
{
	if (stack->end == STACK_FROM_USER)
		return stack->end_sp == top;
	return stack->end == STACK_OUTERMOST && top - stack->end_sp <= FIRST_FRAME_ROOM;
}

/* How well frame @index calls the one below it. The boot code pushes its return address by hand. */
static enum call_link link_of(const struct sp_search *search, size_t index)
{
	const struct kernel_stack *stack = search->stack;
	const struct kernel_frame *frame = &stack->frames[index], *below = frame - 1;
	struct kernel_function callee;

	if (frame->exact || (index + 1 == stack->count && stack->end == STACK_OUTERMOST && index > 1))
		return LINK_DIRECT;
	if (!function_index_find(search->job->stack.functions, below->pc - !below->exact, &callee))
		return LINK_NONE;
	return calls_link(search->job->stack.calls, frame->pc, &callee);
}

/* The stale frame of the innermost function's last callee lies below RSP, and can seem to be its caller. */
static bool has_leaf_as_caller(const struct sp_search *search)
{
	for (size_t i = 1; i < search->stack->count; i++) {
		if (search->stack->frames[i].pc - 1 - search->leaf.start <
		    search->leaf.end - search->leaf.start)
			return true;
	}
	return false;
}

static void unwind_from(struct sp_search *search, uint64_t sp)
{
	registers_set(&search->registers, X86_SP, sp);
	kernel_stack_unwind(&search->job->stack, &search->registers, search->stack);
}

/* A system call's stack starts at a random depth, so that earlier calls leave the same frames at other
 * depths. */
static bool repeats_direct_candidate(struct sp_search *search)
{
	const struct kernel_stack *stack = search->stack;
	bool is_first = !search->direct_count, repeats = stack->count == search->direct_count;

	for (size_t i = 0; i < stack->count; i++) {
		if (is_first)
			search->direct_pcs[i] = stack->frames[i].pc;
		repeats = repeats && search->direct_pcs[i] == stack->frames[i].pc;
	}
	if (is_first)
		search->direct_count = stack->count;
	return repeats;
}

static void try_sp(struct sp_search *search, uint64_t sp)
{
	const struct kernel_stack *stack = search->stack;
	uint64_t return_address;

	if (search->rule.frame == ORC_CALL && search->rule.sp_base == ORC_SP &&
	    (!stack_read(search->job->stack.memory, sp + (uint64_t)search->rule.sp_offset - 8,
			 &return_address) ||
	     calls_link(search->job->stack.calls, return_address, &search->leaf) == LINK_NONE))
		return;
	unwind_from(search, sp);
	if (!reaches_top(stack, search->job->stack.top))
		return;
	for (size_t i = 1; i < stack->count; i++) {
		if (link_of(search, i) == LINK_NONE)
			return;
	}
	bool direct = stack->count == 1 || link_of(search, 1) == LINK_DIRECT;
	if (direct ? !repeats_direct_candidate(search)
		   : (search->leaf.kind != FUNCTION_SWITCH && !has_leaf_as_caller(search)))
		search->found[search->count++] =
			(struct sp_candidate){ sp, stack->count > 1 ? stack->frames[1].sp : 0, direct };
}

static void try_stack(struct sp_search *search, uint64_t top)
{
	const struct stack_memory *memory = search->job->stack.memory;

	for (const struct stack_segment *segment = memory->segments;
	     segment < memory->segments + memory->count; segment++) {
		if (segment->address + segment->size != top)
			continue;
		for (uint64_t sp = segment->address; sp < top && search->count < MAX_CANDIDATES; sp += 8)
			try_sp(search, sp);
	}
}

/*
 * Whether the candidate @shallower is only one of the outer calls of @stack. Had its RSP been the true one,
 * the innermost function's frame would have overwritten the return addresses below it. A function with no
 * frame overwrites nothing, so then a few deeper frames may be stale and prove nothing.
 */
static bool outweighs(const struct kernel_stack *stack, const struct sp_candidate *shallower)
{
	bool has_frame = shallower->caller_sp - shallower->sp > sizeof(uint64_t);

	for (size_t i = 1; i < stack->count; i++) {
		if (stack->frames[i].sp == shallower->caller_sp)
			return has_frame || i > MOST_LEFTOVER_FRAMES + 1;
	}
	return false;
}

/*
 * Any indirect call in a stack could have led straight to the innermost function, so each gives a candidate.
 * A candidate with a direct call wins if it is the only such. With none, the deepest wins if all the others
 * are its outer calls. The candidates are in order of depth, the deepest first.
 */
static bool choose(struct sp_search *search)
{
	const struct sp_candidate *direct = NULL;

	for (size_t i = 0; i < search->count; i++) {
		if (search->found[i].direct && direct)
			return false;
		direct = search->found[i].direct ? &search->found[i] : direct;
	}
	if (!direct && search->job->is_partial)
		return false;
	unwind_from(search, (direct ? direct : search->found)->sp);
	for (size_t i = 1; !direct && i < search->count; i++) {
		if (!outweighs(search->stack, &search->found[i]))
			return false;
	}
	return search->count < MAX_CANDIDATES;
}

void kernel_stack_recover(const struct recovery_job *job, const struct registers *registers,
			  struct kernel_stack *ret)
{
	uint64_t pc = registers->values[REGISTER_PC];
	struct sp_search search = { job, *registers, .rule = orc_tables_find(job->stack.orc, pc),
				    .stack = ret };

	kernel_stack_unwind(&job->stack, registers, ret);
	if (job->stack.orc->uses_frame_pointers || reaches_top(ret, job->stack.top))
		return;
	if ((search.rule.sp_base == ORC_SP || search.rule.sp_base == ORC_AT_SP) &&
	    function_index_find(job->stack.functions, pc, &search.leaf)) {
		if (job->irq_top)
			try_stack(&search, job->irq_top);
		if (!search.count)
			try_stack(&search, job->stack.top);
	}
	if (search.count && choose(&search))
		return;
	/* Candidates that disagree still agree on how the kernel was entered. */
	if (search.count)
		unwind_from(&search, search.found->sp);
	else
		ret->end = STACK_CUT;
	ret->has_gap = true;
	ret->count = 1;
}
