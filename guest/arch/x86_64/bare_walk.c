#include "guest/arch/x86_64/bare_walk.h"

#include "guest/arch/x86_64/branches.h"
#include "guest/arch/x86_64/stub_code.h"

enum {
	MOST_UNTOLD_PUSHES = 16,
	LONGEST_STUB = 128,
	CONSTANTS_SPREAD = 64,
};

struct bare_state {
	struct unwinder *unwinder;
	GHashTable
		*branched_to; /* For each binary: the starts of the functions that others call or jump to. */
};

struct bare_walk {
	struct bare_state *state;
	const struct unwind_job *job;
	struct unwind_frame frame;
	struct interruption interruption; /* The last that a step has passed. */
};

static void *create(struct unwinder *unwinder)
{
	struct bare_state state = { unwinder, g_hash_table_new_full(NULL, NULL, NULL,
								    (GDestroyNotify)g_hash_table_unref) };

	return g_memdup2(&state, sizeof(state));
}

static void destroy(void *state)
{
	g_hash_table_unref(((struct bare_state *)state)->branched_to);
	g_free(state);
}

/* 0 if no symbol covers it. */
static uint64_t function_start(const struct binary *binary, uint64_t address)
{
	uint64_t start = 0;

	return symtab_find(binary->symbols, address, &start) ? start : 0;
}

/* Bytes are searched, not decoded. A false branch would have to hit the very start of another function. */
static void list_branches(const struct binary *binary, const GElf_Phdr *segment, GHashTable *targets)
{
	struct cursor code = elf_file_bytes_at(binary->file, segment->p_vaddr);

	for (size_t at = 0; at + LONGEST_CALL <= code.size; at++) {
		uint64_t address = segment->p_vaddr + at;
		uint64_t target = code.data[at] == OPCODE_CALL
					  ? relative_target(address + 5, code.data + at + 1)
					  : direct_jump_target(code.data + at, address);
		if (target - segment->p_vaddr < code.size && function_start(binary, target) == target &&
		    function_start(binary, address) != target)
			g_hash_table_add(targets, GSIZE_TO_POINTER(target));
	}
}

/* A vCPU, or a guest's own guest, starts in a function that only pointers lead to. */
static bool may_be_first(const struct bare_walk *walk, const struct code_place *place)
{
	const struct binary *binary = place->binary;
	GHashTable *targets = g_hash_table_lookup(walk->state->branched_to, binary);
	uint64_t start = function_start(binary, place->address);

	if (!targets) {
		targets = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(walk->state->branched_to, (void *)binary, targets);
		for (size_t i = 0; i < binary->file->segments->len; i++) {
			if (g_array_index(binary->file->segments, GElf_Phdr, i).p_flags & PF_X)
				list_branches(binary, &g_array_index(binary->file->segments, GElf_Phdr, i),
					      targets);
		}
	}
	return start && !g_hash_table_contains(targets, GSIZE_TO_POINTER(start));
}

static bool jumps_through_pointer(const struct binary *binary, uint64_t function)
{
	struct cursor code = elf_file_bytes_at(binary->file, function);
	size_t size = MIN(code.size, symtab_size_at(binary->symbols, function));

	for (size_t at = 0; at + 1 < size; at++) {
		if (code.data[at] == OPCODE_INDIRECT && (code.data[at + 1] >> 3 & 7) == 4)
			return true;
	}
	return false;
}

/* How well the call before the frame's program counter explains @callee, which need not be in any file. */
static enum call_link link_to(const struct bare_walk *walk, const struct code_place *callee)
{
	struct code_place caller =
		walk->job->find_code(walk->job->context, walk->frame.registers.values[REGISTER_PC] - 1);
	struct cursor code =
		caller.binary ? elf_file_bytes_at(caller.binary->file, caller.address + 1 - LONGEST_CALL)
			      : (struct cursor){ 0 };
	uint8_t before[LONGEST_CALL + 1] = { 0 };

	if (code.size < LONGEST_CALL)
		return LINK_NONE;
	memcpy(before, code.data, LONGEST_CALL);
	uint64_t target = relative_target(caller.address + 1, before + LONGEST_CALL - 4);
	if (before[LONGEST_CALL - 5] != OPCODE_CALL || !elf_file_bytes_at(caller.binary->file, target).size)
		return ends_in_indirect_call(before) ? LINK_INDIRECT : LINK_NONE;
	if (callee->binary == caller.binary && function_start(callee->binary, callee->address) == target)
		return LINK_DIRECT;
	return (callee->binary && !may_be_first(walk, callee)) || jumps_through_pointer(caller.binary, target)
		       ? LINK_INDIRECT
		       : LINK_NONE;
}

/* A call or a tail call through a bad pointer leaves a return address on top of the stack. */
static enum unwind_step step_from_nowhere(struct bare_walk *walk, const struct code_place *place)
{
	struct registers *registers = &walk->frame.registers;
	uint64_t *sp = &registers->values[walk->job->arch->unwinding->sp];

	if (!walk->frame.is_exact || !stack_read(walk->job->memory, *sp, &registers->values[REGISTER_PC]))
		return STEP_FAILED;
	*sp += stack_word_size(walk->job->memory);
	walk->frame.is_exact = false;
	return link_to(walk, place) ? STEP_TAKEN : STEP_FAILED;
}

static bool is_before_iret(const struct code_place *place)
{
	struct cursor code = elf_file_bytes_at(place->binary->file, place->address);

	return code.size && memchr(code.data, 0xcf, MIN(code.size, LONGEST_STUB));
}

static enum unwind_step step_without_rule(struct bare_walk *walk, const struct code_place *place)
{
	const struct binary *binary = place->binary;
	struct unwind_frame start = walk->frame;

	if (stub_follow(binary->file, place->address + !start.is_exact, walk->job->memory, &walk->frame,
			&walk->interruption) &&
	    (walk->frame.is_exact || link_to(walk, place)))
		return STEP_TAKEN;
	if (function_start(binary, place->address) == binary->file->header.e_entry)
		return STEP_AT_END;
	walk->frame = start;
	enum unwind_step result = unwind_one(walk->state->unwinder, walk->job, place, &walk->frame);
	if (result == STEP_TAKEN)
		return link_to(walk, place) ? STEP_TAKEN : STEP_FAILED;
	return is_before_iret(place) ? STEP_FAILED : result;
}

static enum unwind_step step_by_rule(struct bare_walk *walk, const struct code_place *place)
{
	const struct unwind_job *job = walk->job;
	uint64_t word = stack_word_size(job->memory);
	struct unwind_frame start = walk->frame;
	enum unwind_step result = unwind_one(walk->state->unwinder, job, place, &walk->frame);
	uint64_t end = walk->frame.frame_address;
	bool is_at_page_edge = end && end % job->arch->unwinding->page_size <= word;

	if (!end)
		return result;
	if (result == STEP_TAKEN &&
	    link_to(walk, place) >=
		    (is_at_page_edge && may_be_first(walk, place) ? LINK_DIRECT : LINK_INDIRECT))
		return STEP_TAKEN;
	for (uint64_t pushes = 1; start.is_exact && pushes <= MOST_UNTOLD_PUSHES; pushes++) {
		walk->frame = start;
		walk->frame.registers.values[job->arch->unwinding->sp] += pushes * word;
		if (unwind_one(walk->state->unwinder, job, place, &walk->frame) == STEP_TAKEN &&
		    link_to(walk, place) == LINK_DIRECT)
			return STEP_TAKEN;
	}
	return is_at_page_edge || (stack_read(job->memory, end - word, &end) && may_be_first(walk, place))
		       ? STEP_AT_END
		       : STEP_FAILED;
}

static void walk_stack(void *state, const struct unwind_job *job, struct chain *chain,
		       struct interruption *ret)
{
	struct bare_walk walk = { state, job, { job->registers, true } };
	enum unwind_step result = STEP_TAKEN;

	for (size_t first = chain->count; result == STEP_TAKEN && !chain_is_full(chain);) {
		uint64_t pc = walk.frame.registers.values[REGISTER_PC];
		struct code_place place = job->find_code(job->context, pc - !walk.frame.is_exact);
		if (walk.frame.is_exact && chain->count > first && !ret->index) {
			*ret = walk.interruption;
			ret->has_vector = true;
			ret->index = chain->count;
		}
		if (walk.frame.is_exact)
			chain_add(chain, job->marker);
		chain_add(chain, address_is_marker(pc) ? PERF_CONTEXT_MAX - 1 : pc);
		result = !place.binary ? step_from_nowhere(&walk, &place)
			 : unwinder_has_rule(walk.state->unwinder, job->arch, &place)
				 ? step_by_rule(&walk, &place)
				 : step_without_rule(&walk, &place);
	}
	if (result != STEP_AT_END)
		chain_add(chain, CONTEXT_CUT);
}

const struct bare_walker x86_bare_walker = { true, create, destroy, walk_stack };

bool x86_loads_assertion(struct cursor code, size_t at, uint64_t expression_address, uint32_t line)
{
	uint32_t expression = (uint32_t)expression_address;

	return at >= CONSTANTS_SPREAD && at + CONSTANTS_SPREAD < code.size &&
	       !memcmp(code.data + at, &line, sizeof(line)) &&
	       memmem(code.data + at - CONSTANTS_SPREAD, 2UL * CONSTANTS_SPREAD, &expression,
		      sizeof(expression));
}
