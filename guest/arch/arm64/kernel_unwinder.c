#include "guest/arch/arm64/kernel_unwinder.h"

#include "guest/arch/arm64/arm64.h"
#include "guest/arch/arm64/trampoline.h"
#include "host/arch/address.h"
#include "host/perfdata/notes/code_notes.h"

#define MODULES_REACH (2ULL << 30) /* They lie this close to the image, on either side. */

enum {
	WORD = sizeof(uint64_t),
	MOST_AFTER_RECORD = 32, /* From the frame record in a struct pt_regs to that one's end. */
	ENTRY_PC = 22, /* The register in which the entry code has the interrupted address. */
};

struct unwind_tables {
	struct function_index functions;
	GArray *aliases; /* struct guest_program */
};

struct kernel_walk {
	const struct linux_kernel_info *info;
	const struct stack_memory *memory;
	uint64_t top; /* Of the task's stack, or 0 if the task is not known. */
	struct kernel_stack *stack;
	uint64_t pc, link, fp;
};

/* The entry code is in assembly, and its names are those of the vectors: el0t_64_sync, or before Linux 5.14
 * el0_sync. */
static enum function_kind kind_of(const char *name)
{
	if (g_str_equal(name, "ret_to_user") || g_str_equal(name, "finish_ret_to_user") ||
	    g_str_has_prefix(name, "tramp_exit"))
		return FUNCTION_EXIT;
	if (g_str_equal(name, "vectors") || g_str_equal(name, "ret_to_kernel") ||
	    g_str_equal(name, "__bp_harden_el1_vectors") || g_str_has_prefix(name, "tramp_") ||
	    g_str_has_prefix(name, "__entry_tramp_"))
		return FUNCTION_VECTOR;
	return g_str_has_prefix(name, "el") &&
			       g_regex_match_simple("^el[01]([th]_(32|64))?_(sync|irq|fiq|error)(_compat)?$",
						    name, G_REGEX_RAW, 0)
		       ? FUNCTION_VECTOR
		       : FUNCTION_PLAIN;
}

struct error *arm64_unwind_tables_create(const struct kernel_survey *survey, void **ret)
{
	struct unwind_tables *tables = *ret = g_new(struct unwind_tables, 1);

	function_index_init(&tables->functions, survey->image, survey->image->start_gva - MODULES_REACH,
			    kind_of);
	tables->aliases = g_array_new(FALSE, FALSE, sizeof(struct guest_program));
	arm64_find_aliases(survey, tables->aliases);
	return NULL;
}

void arm64_unwind_tables_destroy(void *tables)
{
	function_index_deinit(&((struct unwind_tables *)tables)->functions);
	g_array_unref(((struct unwind_tables *)tables)->aliases);
	g_free(tables);
}

void *arm64_kernel_unwinder_create(struct linux_reader *reader)
{
	return reader->info;
}

void arm64_kernel_unwinder_destroy(void *unwinder)
{
}

/* Its start is 0 if there is none. */
static struct kernel_function function_at(const struct kernel_walk *walk, uint64_t address)
{
	const struct unwind_tables *tables = walk->info->unwind_tables;
	struct kernel_function function;

	for (size_t i = 0; i < tables->aliases->len; i++) {
		const struct guest_program *alias = &g_array_index(tables->aliases, struct guest_program, i);
		if (address - alias->start < alias->end - alias->start)
			return (struct kernel_function){ alias->start, alias->end, kind_of(alias->name) };
	}
	return function_index_find(&tables->functions, address, &function) ? function
									   : (struct kernel_function){ 0 };
}

static uint64_t word_at(const struct kernel_walk *walk, uint64_t address)
{
	uint64_t word = 0;

	stack_read(walk->memory, address, &word);
	return word;
}

static uint64_t strip_signature(const struct kernel_walk *walk, uint64_t address)
{
	return address ? address | -(1ULL << walk->info->top_table.shape.address_bits) : 0;
}

static void add_frame(const struct kernel_walk *walk, uint64_t pc, bool is_exact)
{
	if (walk->stack->count < MAX_KERNEL_FRAMES)
		walk->stack->frames[walk->stack->count++] = (struct kernel_frame){ pc, walk->fp, is_exact };
}

/* The struct pt_regs that the record at the frame pointer would be a member of. */
static uint64_t saved_register(const struct kernel_walk *walk, size_t number)
{
	return word_at(walk, walk->fp - walk->info->task.saved_regs_record + number * WORD);
}

/* Each task's last record is in the registers at the top of its stack, and is empty. */
static bool is_at_last_record(const struct kernel_walk *walk)
{
	uint64_t top = (walk->fp | (walk->info->stack_size - 1)) + 1, word;

	return top - walk->fp <= MOST_AFTER_RECORD && stack_read(walk->memory, walk->fp, &word) && !word &&
	       !word_at(walk, walk->fp + WORD);
}

/* An exception's registers hold their own end. Their record is empty from Linux 6.13, and repeats two of them
 * before. */
static bool is_at_exception(const struct kernel_walk *walk)
{
	uint64_t outer = word_at(walk, walk->fp), address = word_at(walk, walk->fp + WORD);

	return saved_register(walk, KVM_REG_SP) - walk->fp - FRAME_RECORD_SIZE <=
		       MOST_AFTER_RECORD - FRAME_RECORD_SIZE &&
	       (address ? outer == saved_register(walk, KVM_REG_FP) &&
				  address == saved_register(walk, SAVED_PC)
			: !outer);
}

/* In the middle of a switch the stack can be another task's. Only the first frame is then known. */
static void finish(struct kernel_walk *walk)
{
	struct kernel_stack *stack = walk->stack;
	uint64_t mode = saved_register(walk, SAVED_PSTATE) & MODE_MASK, pc = saved_register(walk, SAVED_PC);

	if (walk->top && walk->top - walk->fp > MOST_AFTER_RECORD) {
		stack->count = MIN(stack->count, 1);
		return;
	}
	stack->end = pc && (mode == MODE_USER || mode & MODE_32_BIT) ? STACK_FROM_USER : STACK_OUTERMOST;
	stack->user_is_32_bit = mode & MODE_32_BIT;
	for (unsigned i = 0; i < KVM_REGISTERS && !stack->user_is_32_bit; i++)
		registers_set(&stack->user, i, saved_register(walk, i));
	registers_set(&stack->user, REGISTER_PC, pc);
}

/*
 * A function that has not made its frame record yet, or makes none, has its caller only in the link register.
 * One that has made it has there what it saved, or an address of its own that a call has returned to.
 */
static bool has_caller_in_link(const struct kernel_walk *walk, uint64_t function_start)
{
	uint64_t link = strip_signature(walk, walk->link),
		 caller_start = link ? function_at(walk, link - 1).start : 0;

	return caller_start && caller_start != function_start &&
	       link != strip_signature(walk, word_at(walk, walk->fp + WORD));
}

/*
 * The entry code has a frame record only for a while. Before that, the interrupted address is in a register
 * that KVM does not save. On the way out to a program, all is still at the top of the stack. Returns false if
 * the stack ends.
 */
static bool add_interrupted(struct kernel_walk *walk)
{
	struct kernel_function function = function_at(walk, walk->pc);

	add_frame(walk, walk->pc, true);
	if (function.kind == FUNCTION_PLAIN && has_caller_in_link(walk, function.start))
		add_frame(walk, strip_signature(walk, walk->link), false);
	if (function.kind == FUNCTION_EXIT && walk->top)
		walk->fp =
			walk->top - walk->info->task.sizeof_saved_regs + walk->info->task.saved_regs_record;
	else if (function.kind != FUNCTION_PLAIN && !is_at_last_record(walk) && !is_at_exception(walk))
		walk->stack->frames[walk->stack->count - 1].precedes_gap = true;
	return address_is_high(walk->fp);
}

/* Before Linux 5.14 a kernel thread's records end with no frame pointer. */
static void follow_records(struct kernel_walk *walk)
{
	while (walk->stack->count < MAX_KERNEL_FRAMES) {
		uint64_t outer, address;
		if (is_at_last_record(walk)) {
			finish(walk);
			return;
		}
		if (is_at_exception(walk)) {
			*walk = (struct kernel_walk){ walk->info,
						      walk->memory,
						      walk->top,
						      walk->stack,
						      saved_register(walk, SAVED_PC),
						      saved_register(walk, KVM_REG_LR),
						      saved_register(walk, KVM_REG_FP) };
			if (!add_interrupted(walk))
				return;
			continue;
		}
		if (!stack_read(walk->memory, walk->fp, &outer) ||
		    !stack_read(walk->memory, walk->fp + WORD, &address) || !address)
			return;
		add_frame(walk, strip_signature(walk, address), false);
		if (!outer) {
			walk->stack->end = function_at(walk, strip_signature(walk, address)).start
						   ? STACK_OUTERMOST
						   : STACK_CUT;
			return;
		}
		walk->fp = outer;
	}
}

static void begin(struct kernel_stack *stack)
{
	memset(stack, 0, offsetof(struct kernel_stack, frames));
	stack->syscall = UINT64_MAX;
}

void arm64_kernel_unwind(void *info, const struct capture *capture, const struct stack_memory *memory,
			 uint64_t pc, struct kernel_stack *ret)
{
	struct kernel_walk walk = { info,
				    memory,
				    capture->task.stack_top,
				    ret,
				    pc,
				    capture->registers[KVM_REG_LR],
				    capture->registers[KVM_REG_FP] };
	struct kernel_function function = function_at(&walk, pc);

	begin(ret);
	if (!add_interrupted(&walk))
		return;
	/* On the way in, the record is made just before the interrupted address is saved. */
	if (function.kind == FUNCTION_VECTOR && is_at_last_record(&walk) &&
	    walk.link - function.start >= function.end - function.start &&
	    capture->registers[ENTRY_PC] != saved_register(&walk, SAVED_PC))
		return;
	follow_records(&walk);
}

void arm64_kernel_unwind_blocked(void *info, const struct stack_memory *memory, uint64_t saved_fp,
				 uint64_t top, struct kernel_stack *ret)
{
	begin(ret);
	follow_records(&(struct kernel_walk){ info, memory, top, ret, .fp = saved_fp });
}
