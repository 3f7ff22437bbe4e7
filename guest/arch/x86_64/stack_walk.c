#include "guest/arch/x86_64/stack_walk.h"

#include "guest/arch/x86_64/bpf/registers.h"
#include "guest/arch/x86_64/x86_64.h"
#include "host/arch/x86/registers.h"
#include "host/perfdata/chain.h"

/* struct pt_regs: the general registers, an error code, and the five words that the CPU pushes. */
static const uint8_t pt_regs_order[] = { 15, 14, 13,	 12,	 X86_BP, X86_BX, 11,	10,
					 9,  8,	 X86_AX, X86_CX, X86_DX, X86_SI, X86_DI };

/* The stacks for entering the kernel and for exceptions, which belong to a CPU and to no task. */
#define CPU_ENTRY_AREA_START 0xfffffe0000000000ULL
#define CPU_ENTRY_AREA_END 0xfffffe8000000000ULL

enum {
	PT_REGS_ORIG_AX = 120,
	PT_REGS_IRET_FRAME = 128,
	IRET_FRAME_SIZE = 40,
	KERNEL_CS = 0x10,
	USER32_CS = 0x23,
	FRAMELESS_PUSHES =
		8, /* The words that a function with no frame may have on top of its return address. */
};

struct stack_walk {
	const struct kernel_stack_job *job;
	struct registers now;
	bool exact;
	struct kernel_stack *out;
};

/* Returns whether the kernel itself was interrupted, so that the walk goes on. */
static bool read_iret_frame(struct stack_walk *walk, uint64_t frame, struct registers interrupted)
{
	const struct stack_memory *memory = walk->job->memory;
	uint64_t pc, cs, sp;

	if (!stack_read(memory, frame, &pc) || !stack_read(memory, frame + 8, &cs) ||
	    !stack_read(memory, frame + 24, &sp))
		return false;
	registers_set(&interrupted, REGISTER_PC, pc);
	registers_set(&interrupted, X86_SP, sp);
	walk->now = walk->out->user = interrupted;
	walk->exact = true;
	walk->out->end_sp = frame + IRET_FRAME_SIZE;
	walk->out->user_is_32_bit = (uint16_t)cs == USER32_CS;
	if (!pc && walk->out->end_sp == walk->job->top)
		walk->out->end = STACK_OUTERMOST;
	else if ((cs & 3) == 3 && pc && pc >> 63 == 0)
		walk->out->end = STACK_FROM_USER;
	return (uint16_t)cs == KERNEL_CS && walk->out->end == STACK_CUT;
}

/* What was not copied keeps its value in @saved. */
static bool read_pt_regs_over(struct stack_walk *walk, uint64_t address, struct registers saved)
{
	for (size_t i = 0; i < G_N_ELEMENTS(pt_regs_order); i++) {
		uint64_t value;
		if (stack_read(walk->job->memory, address + 8 * i, &value))
			registers_set(&saved, pt_regs_order[i], value);
	}
	stack_read(walk->job->memory, address + PT_REGS_ORIG_AX, &walk->out->syscall);
	return read_iret_frame(walk, address + PT_REGS_IRET_FRAME, saved);
}

static bool read_pt_regs(struct stack_walk *walk, uint64_t address)
{
	return read_pt_regs_over(walk, address, (struct registers){ 0 });
}

static bool find_caller_sp(const struct stack_walk *walk, struct orc_rule rule, uint64_t *ret)
{
	static const uint8_t bases[] = { [ORC_DX] = X86_DX,    [ORC_DI] = X86_DI,    [ORC_BP] = X86_BP,
					 [ORC_SP] = X86_SP,    [ORC_R10] = X86_R10,  [ORC_R13] = X86_R13,
					 [ORC_AT_BP] = X86_BP, [ORC_AT_SP] = X86_SP, [ORC_AX] = X86_AX };

	if (rule.sp_base < ORC_DX || rule.sp_base > ORC_AX ||
	    !registers_get(&walk->now, bases[rule.sp_base], ret))
		return false;
	if (rule.sp_base == ORC_AT_SP && !stack_read(walk->job->memory, *ret, ret))
		return false;
	*ret += (uint64_t)rule.sp_offset;
	return rule.sp_base != ORC_AT_BP || stack_read(walk->job->memory, *ret, ret);
}

static bool step_by_orc(struct stack_walk *walk)
{
	struct orc_rule rule = orc_tables_find(walk->job->orc, walk->now.values[REGISTER_PC] - !walk->exact);
	const struct stack_memory *memory = walk->job->memory;
	uint64_t sp, pc, bp;

	/* ORC also marks the first instructions of an entry from user mode as the end of a stack. */
	if (rule.frame == ORC_OUTERMOST && !walk->exact) {
		walk->out->end = STACK_OUTERMOST;
		walk->out->end_sp = walk->now.values[X86_SP];
	}
	if (rule.frame < ORC_CALL || !find_caller_sp(walk, rule, &sp))
		return false;
	if (rule.frame == ORC_REGISTERS)
		return read_pt_regs(walk, sp);
	bool has_bp = registers_get(&walk->now, X86_BP, &bp);
	if (rule.bp_base != ORC_UNDEFINED)
		has_bp = (has_bp || rule.bp_base == ORC_CALLER_SP) &&
			 stack_read(memory, (rule.bp_base == ORC_BP ? bp : sp) + (uint64_t)rule.bp_offset,
				    &bp);
	walk->now.known = 0;
	if (has_bp)
		registers_set(&walk->now, X86_BP, bp);
	if (rule.frame == ORC_INTERRUPT)
		return read_iret_frame(walk, sp, walk->now);
	if (!stack_read(memory, sp - 8, &pc))
		return false;
	registers_set(&walk->now, X86_SP, sp);
	registers_set(&walk->now, REGISTER_PC, pc);
	walk->exact = false;
	return true;
}

static enum call_link link_to(const struct stack_walk *walk, uint64_t return_address, uint64_t address)
{
	struct kernel_function callee;

	return function_index_find(walk->job->functions, address, &callee)
		       ? calls_link(walk->job->calls, return_address, &callee)
		       : LINK_NONE;
}

/* Finds the return address of an interrupted function that has no frame, below the @frame of its caller. */
static bool step_without_frame(struct stack_walk *walk, uint64_t frame, uint64_t outer_pc,
			       enum call_link needed)
{
	uint64_t sp = 0, pc;
	bool has_sp = registers_get(&walk->now, X86_SP, &sp);

	for (uint64_t i = 0; i < (has_sp ? FRAMELESS_PUSHES : CALLER_S_FRAME / 8); i++) {
		uint64_t address = has_sp ? sp + 8 * i : frame - 8 * (i + 1);
		if ((has_sp && address == frame) || !stack_read(walk->job->memory, address, &pc))
			break;
		if (link_to(walk, pc, walk->now.values[REGISTER_PC]) >= (has_sp ? needed : LINK_DIRECT) &&
		    link_to(walk, outer_pc, pc - 1) != LINK_NONE) {
			registers_set(&walk->now, X86_SP, address + 8);
			registers_set(&walk->now, REGISTER_PC, pc);
			walk->exact = false;
			return true;
		}
	}
	return false;
}

/*
 * In assembly, thunks, prologues and epilogues, RBP is still or again the caller's, and would skip it.
 * Returns true if it has stepped to that caller. If the caller is lost, it marks the gap.
 */
static bool mend_first_link(struct stack_walk *walk, uint64_t frame, uint64_t outer_pc)
{
	uint64_t pc = walk->now.values[REGISTER_PC];
	enum call_link link = link_to(walk, outer_pc, pc);
	bool has_frame = calls_has_frame(walk->job->calls, pc);

	if (has_frame && link == LINK_DIRECT)
		return false;
	if (!has_frame && step_without_frame(walk, frame, outer_pc, LINK_INDIRECT))
		return true;
	if (has_frame && link == LINK_NONE && step_without_frame(walk, frame, outer_pc, LINK_DIRECT))
		return true;
	walk->out->frames[walk->out->count - 1].precedes_gap =
		link == LINK_NONE || (!has_frame && link != LINK_DIRECT);
	return false;
}

/* An interrupt's entry code points RBP at its struct pt_regs, with the lowest bit set. */
static bool step_by_frame_pointer(struct stack_walk *walk)
{
	uint64_t frame = walk->now.values[X86_BP], saved = walk->job->top - SAVED_REGS_SIZE, outer_frame, pc;

	if (!walk->exact && walk->now.values[X86_SP] == saved)
		return read_pt_regs(walk, saved);
	if (frame & 1)
		return read_pt_regs(walk, frame - 1);
	if (!stack_read(walk->job->memory, frame, &outer_frame) ||
	    !stack_read(walk->job->memory, frame + 8, &pc))
		return false;
	if (walk->exact && walk->job->calls && mend_first_link(walk, frame, pc))
		return true;
	registers_set(&walk->now, X86_BP, outer_frame);
	registers_set(&walk->now, X86_SP, frame + 16);
	registers_set(&walk->now, REGISTER_PC, pc);
	walk->exact = false;
	return outer_frame != frame;
}

void kernel_stack_unwind(const struct kernel_stack_job *job, const struct registers *registers,
			 struct kernel_stack *ret)
{
	struct stack_walk walk = { job, *registers, true, ret };

	ret->end = STACK_CUT;
	ret->has_gap = false;
	ret->syscall = UINT64_MAX;
	ret->count = 0;
	do {
		uint64_t pc = walk.now.values[REGISTER_PC];
		if (ret->count == MAX_KERNEL_FRAMES ||
		    (ret->count && (pc < KERNEL_IMAGE_AREA || address_is_marker(pc))))
			return;
		ret->frames[ret->count++] = (struct kernel_frame){ pc, walk.now.values[X86_SP], walk.exact };
	} while (job->orc->uses_frame_pointers ? step_by_frame_pointer(&walk) : step_by_orc(&walk));
}

/* On its way in, the kernel uses RSP to switch page tables. Such a value is a page's, with or without a PCID.
 */
static bool has_program_sp(const struct registers *registers)
{
	uint64_t sp;

	return registers_get(registers, X86_SP, &sp) && sp >> 63 == 0 && sp % 8 == 0 && sp % GUEST_PAGE;
}

void kernel_stack_pass_entry_code(const struct kernel_stack_job *job, const struct registers *registers,
				  struct kernel_stack *stack)
{
	struct stack_walk walk = { job, *registers, true, stack };
	struct kernel_function leaf;

	if (stack->end != STACK_CUT ||
	    !function_index_find(job->functions, registers->values[REGISTER_PC], &leaf) ||
	    (leaf.kind != FUNCTION_ENTRY && leaf.kind != FUNCTION_EXIT))
		return;
	if (has_program_sp(registers)) {
		/* SYSCALL and SYSRET keep the program's address in RCX, and its flags in R11. */
		stack->user = *registers;
		registers_set(&stack->user, REGISTER_PC, registers->values[X86_CX]);
		stack->user_is_32_bit = false;
		stack->end = registers->values[X86_CX] >> 63 ? STACK_CUT : STACK_FROM_USER;
	} else if (leaf.kind == FUNCTION_EXIT) {
		read_pt_regs_over(&walk, job->top - SAVED_REGS_SIZE, *registers);
	}
	if (stack->end == STACK_FROM_USER) {
		stack->count = 1;
		stack->has_gap = stack->frames[0].precedes_gap = false;
	}
}

/* execve and execveat, by their numbers in each ABI. */
static bool is_in_exec(const struct kernel_stack *stack)
{
	return stack->user_is_32_bit ? stack->syscall == 11 || stack->syscall == 358
				     : stack->syscall == 59 || stack->syscall == 322;
}

void kernel_stack_confine(struct kernel_stack *stack, uint64_t top, uint64_t size, uint64_t irq_stack_top)
{
	uint64_t sp = stack->count ? stack->frames[stack->count - 1].sp : top;
	bool is_own = top - sp <= size || irq_stack_top - sp <= size ||
		      (sp >= CPU_ENTRY_AREA_START && sp < CPU_ENTRY_AREA_END);

	while (!is_own && stack->count > 1 && sp - stack->frames[stack->count - 1].sp <= size)
		stack->count--;
	if (!is_own || (stack->end == STACK_FROM_USER && is_in_exec(stack)))
		stack->end = STACK_CUT;
}
