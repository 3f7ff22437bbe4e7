#include "host/stacks/unwind.h"

#include "host/base/intern.h"
#include "host/stacks/dwarf_expression.h"
#include "host/symbols/dwarf/debug_sections.h"

#include <stdlib.h>

enum {
	LARGEST_GO_FRAME = 1024 /* Among the runtime's functions that switch to the scheduler's stack. */
};

/* A binary's call frame information. Its .debug_frame is opened only when .eh_frame lacks an address. */
struct frame_tables {
	Dwarf_CFI *eh_frame;
	Dwarf *dwarf;
	bool dwarf_tried;
};

struct unwinder {
	GHashTable *tables; /* By binary. */
	struct intern places; /* (binary, address), whose id is an index into @rules. */
	GPtrArray *rules; /* Dwarf_Frame, or NULL. */
};

struct walk {
	const struct unwind_job *job;
	const struct arch_unwinding *cpu;
	struct registers now;
	bool exact; /* The program counter is an interrupted instruction's, not a return address. */
	uint64_t frame_address; /* The CFA of the last step, or 0. */
	bool ends_by_rule, lacks_rule;
};

static void frame_tables_destroy(void *pointer)
{
	struct frame_tables *tables = pointer;

	dwarf_cfi_end(tables->eh_frame);
	dwarf_end(tables->dwarf);
	g_free(tables);
}

struct unwinder *unwinder_create(void)
{
	struct unwinder *unwinder = g_new(struct unwinder, 1);

	unwinder->tables = g_hash_table_new_full(NULL, NULL, NULL, frame_tables_destroy);
	unwinder->rules = g_ptr_array_new_with_free_func(free);
	intern_init(&unwinder->places, 2, 0);
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	g_ptr_array_unref(unwinder->rules);
	g_hash_table_unref(unwinder->tables);
	intern_deinit(&unwinder->places);
	g_free(unwinder);
}

static Dwarf_Frame *read_rule(struct unwinder *unwinder, const struct binary *binary, uint64_t address)
{
	struct frame_tables *tables = g_hash_table_lookup(unwinder->tables, binary);
	Dwarf_Frame *rule;

	if (!tables) {
		tables = g_new0(struct frame_tables, 1);
		tables->eh_frame = dwarf_getcfi_elf(binary->file->elf);
		g_hash_table_insert(unwinder->tables, (void *)binary, tables);
	}
	if (!dwarf_cfi_addrframe(tables->eh_frame, address, &rule))
		return rule;
	const struct elf_file *file = binary->debug ? binary->debug : binary->file;
	if (!tables->dwarf_tried && !error_discard(debug_sections_unpack(file)))
		tables->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	tables->dwarf_tried = true;
	return dwarf_cfi_addrframe(dwarf_getcfi(tables->dwarf), address, &rule) ? NULL : rule;
}

static Dwarf_Frame *find_rule(struct unwinder *unwinder, const struct arch *arch,
			      const struct code_place *place)
{
	if (!place->binary || place->binary->file->header.e_machine != arch->elf_machine)
		return NULL;
	uint32_t id = intern_add(&unwinder->places, (uint64_t[]){ (uintptr_t)place->binary, place->address });
	if (id == unwinder->rules->len)
		g_ptr_array_add(unwinder->rules, read_rule(unwinder, place->binary, place->address));
	return unwinder->rules->pdata[id];
}

/* libdw tells "the same value" from "undefined" by giving no operations at all. */
static bool keeps_link(const struct arch_unwinding *cpu, Dwarf_Frame *rule)
{
	Dwarf_Op scratch[3], *ops;
	size_t count;

	return cpu->link != NO_REGISTER &&
	       !dwarf_frame_register(rule, (int)cpu->link, scratch, &ops, &count) && !count && !ops;
}

bool unwinder_returns_by_link(struct unwinder *unwinder, const struct arch *arch,
			      const struct code_place *place)
{
	Dwarf_Frame *rule = find_rule(unwinder, arch, place);

	return rule && keeps_link(arch->unwinding, rule);
}

static bool find_go_function(const struct arch *arch, const struct code_place *place, struct go_function *ret)
{
	return place->binary && place->binary->go &&
	       place->binary->file->header.e_machine == arch->elf_machine &&
	       go_table_find(place->binary->go, place->address, ret);
}

/* With the return address. */
static bool find_go_frame_size(const struct code_place *place, const struct go_function *function,
			       uint64_t *ret)
{
	if (function->switches_stacks ||
	    !go_table_frame_size(place->binary->go, function, place->address, ret))
		return false;
	*ret += sizeof(uint64_t);
	return true;
}

bool unwinder_frame_size(struct unwinder *unwinder, const struct arch *arch, const struct code_place *place,
			 uint64_t pc, uint64_t *ret)
{
	Dwarf_Frame *rule = find_rule(unwinder, arch, place);
	struct registers registers = { 0 };
	struct go_function function;
	Dwarf_Op *ops;
	size_t count;

	if (find_go_function(arch, place, &function))
		return find_go_frame_size(place, &function, ret);
	registers_set(&registers, arch->unwinding->sp, 0);
	if (arch->unwinding->pc_column != NO_REGISTER)
		registers_set(&registers, arch->unwinding->pc_column, pc);
	return rule && !dwarf_frame_cfa(rule, &ops, &count) &&
	       expression_evaluate(ops, count,
				   &(struct expression_input){ &registers, &(struct stack_memory){ 0 } },
				   ret);
}

/* A register that has no rule keeps its value, if the callee had to preserve it. */
static void restore(const struct arch_unwinding *cpu, Dwarf_Frame *rule, unsigned number,
		    const struct expression_input *input, struct registers *caller)
{
	Dwarf_Op scratch[3], *ops;
	size_t count;
	uint64_t value;

	if (dwarf_frame_register(rule, (int)number, scratch, &ops, &count))
		return;
	/* An epilogue pops registers but leaves their rules, which then point below the stack pointer. */
	if ((count && expression_load(ops, count, input, &value)) ||
	    (cpu->callee_saved >> number & 1 && registers_get(input->registers, number, &value) &&
	     (!count || (expression_evaluate(ops, count, input, &caller->values[number]) &&
			 caller->values[number] < input->registers->values[cpu->sp]))))
		registers_set(caller, number, value);
}

static uint64_t strip_signature(const struct walk *walk, uint64_t address)
{
	return address & walk->cpu->address_mask &
	       (walk->job->address_bits ? (1ULL << walk->job->address_bits) - 1 : UINT64_MAX);
}

/*
 * After a step by the frame pointer the stack pointer may be unknown. But the frame pointer points to where a
 * function that has made a call saved its caller's, and the rule says how far that is from the CFA.
 */
static bool find_frame_by_record(const struct walk *walk, Dwarf_Frame *rule, struct expression_input *input)
{
	Dwarf_Op scratch[3], *ops;
	uint64_t frame, distance;
	size_t count;

	input->frame_address = 0;
	if (walk->cpu->frame_record_is_on_top || walk->exact ||
	    !registers_get(&walk->now, walk->cpu->fp, &frame) ||
	    dwarf_frame_register(rule, (int)walk->cpu->fp, scratch, &ops, &count) || !count ||
	    !expression_evaluate(ops, count, input, &distance))
		return false;
	input->frame_address = frame - distance;
	return true;
}

static enum unwind_step step_by_rule(struct walk *walk, Dwarf_Frame *rule)
{
	const struct arch_unwinding *cpu = walk->cpu;
	struct expression_input input = { &walk->now, walk->job->memory };
	struct registers caller = { 0 };
	Dwarf_Op scratch[3], *ops;
	size_t count;
	uint64_t pc;
	bool is_signal;

	int column = dwarf_frame_info(rule, NULL, NULL, &is_signal);
	bool by_link = keeps_link(cpu, rule);
	walk->ends_by_rule = !by_link && !dwarf_frame_register(rule, column, scratch, &ops, &count) && !count;
	if (walk->ends_by_rule)
		return STEP_AT_END;
	if (cpu->pc_column != NO_REGISTER)
		registers_set(&walk->now, cpu->pc_column, walk->now.values[REGISTER_PC]);
	if (dwarf_frame_cfa(rule, &ops, &count) ||
	    !(expression_evaluate(ops, count, &input, &input.frame_address) ||
	      find_frame_by_record(walk, rule, &input)))
		return STEP_FAILED;
	walk->frame_address = input.frame_address;
	if (by_link ? !registers_get(&walk->now, cpu->link, &pc)
		    : dwarf_frame_register(rule, column, scratch, &ops, &count) ||
			      !expression_load(ops, count, &input, &pc))
		return STEP_FAILED;
	for (unsigned number = 0; number < cpu->register_count; number++) {
		if (is_signal || cpu->callee_saved >> number & 1)
			restore(cpu, rule, number, &input, &caller);
	}
	registers_set(&caller, cpu->sp, input.frame_address);
	registers_set(&caller, REGISTER_PC, strip_signature(walk, pc));
	bool descends = !is_signal && input.frame_address < walk->now.values[cpu->sp];
	walk->now = caller;
	walk->exact = is_signal;
	return descends ? STEP_FAILED : pc ? STEP_TAKEN : STEP_AT_END;
}

static enum unwind_step step_by_frame_pointer(struct walk *walk)
{
	const struct arch_unwinding *cpu = walk->cpu;
	struct registers caller = { 0 };
	uint64_t frame, outer_frame, pc, word = stack_word_size(walk->job->memory);

	if (!registers_get(&walk->now, cpu->fp, &frame))
		return STEP_FAILED;
	if (!frame && !walk->exact)
		return STEP_AT_END;
	if (frame % word || frame < walk->now.values[cpu->sp] ||
	    !stack_read(walk->job->memory, frame, &outer_frame) ||
	    !stack_read(walk->job->memory, frame + word, &pc))
		return STEP_FAILED;
	registers_set(&caller, cpu->fp, outer_frame);
	if (cpu->frame_record_is_on_top)
		registers_set(&caller, cpu->sp, frame + 2 * word);
	registers_set(&caller, REGISTER_PC, strip_signature(walk, pc));
	walk->now = caller;
	walk->exact = false;
	return pc || outer_frame ? STEP_TAKEN : STEP_AT_END;
}

/* Code with no rule, such as a PLT stub, may have made no frame. It has not if the link register leads to
 * other code, and not where the frame pointer does. */
static bool step_by_link(struct unwinder *unwinder, struct walk *walk, const struct code_place *place)
{
	const struct unwind_job *job = walk->job;
	uint64_t link, saved = 0;

	if (!walk->exact || !registers_get(&walk->now, walk->cpu->link, &link))
		return false;
	stack_read(job->memory, walk->now.values[walk->cpu->fp] + sizeof(saved), &saved);
	link = strip_signature(walk, link);
	struct code_place caller = job->find_code(job->context, link - 1);
	if (link == strip_signature(walk, saved) ||
	    !(caller.pending || find_rule(unwinder, job->arch, &caller)))
		return false;
	walk->now.known &= ~(1ULL << walk->cpu->sp | 1ULL << walk->cpu->link);
	registers_set(&walk->now, REGISTER_PC, link);
	walk->exact = false;
	return true;
}

static bool step_out_of_handler(struct walk *walk, const struct code_place *place)
{
	const struct arch_unwinding *cpu = walk->cpu;
	struct cursor code = place->binary && cpu->signal_return_code
				     ? elf_file_bytes_at(place->binary->file, place->address + !walk->exact)
				     : (struct cursor){ 0 };
	struct registers interrupted = { 0 };
	uint64_t sp, value;

	if (!code.size || cursor_u64(&code) != cpu->signal_return_code ||
	    !registers_get(&walk->now, cpu->sp, &sp))
		return false;
	for (unsigned number = 0; number <= cpu->register_count; number++) {
		if (!stack_read(walk->job->memory, sp + cpu->signal_registers + number * sizeof(value),
				&value))
			return false;
		registers_set(&interrupted, number < cpu->register_count ? number : REGISTER_PC, value);
	}
	walk->now = interrupted;
	walk->exact = true;
	return true;
}

/* These leave a goroutine for good, and begin the scheduler's stack. */
static bool begins_go_stack(const struct walk *walk, const struct go_function *function)
{
	return function->is_outermost || (!walk->exact && (g_str_equal(function->name, "runtime.mcall") ||
							   g_str_equal(function->name, "runtime.morestack")));
}

/*
 * @function has no frame, and has left the goroutine's stack. Its return address lies there, as far below the
 * frame pointer as its caller's frame is large. Returns whether just one word fits.
 */
static bool step_to_goroutine(struct walk *walk, const struct code_place *place,
			      const struct go_function *function)
{
	const struct arch_unwinding *cpu = walk->cpu;
	const uint64_t word = sizeof(uint64_t),
		       bias = walk->now.values[REGISTER_PC] - !walk->exact - place->address;
	struct registers found = { 0 };
	uint64_t frame, pc, size;

	if (!cpu->calls || !registers_get(&walk->now, cpu->fp, &frame))
		return false;
	for (uint64_t sp = frame;
	     frame - sp < LARGEST_GO_FRAME && stack_read(walk->job->memory, sp - word, &pc); sp -= word) {
		struct code_place call = { .binary = place->binary, .address = pc - bias - 1 };
		struct go_function caller;
		if (!go_table_find(place->binary->go, call.address, &caller) ||
		    !find_go_frame_size(&call, &caller, &size) || sp + size != frame + 2 * word ||
		    !cpu->calls(elf_file_bytes_at(place->binary->file, pc - bias - cpu->call_size), pc - bias,
				function->start))
			continue;
		if (found.known)
			return false;
		registers_set(&found, cpu->fp, frame);
		registers_set(&found, cpu->sp, sp);
		registers_set(&found, REGISTER_PC, pc);
	}
	if (found.known)
		*walk = (struct walk){ walk->job, cpu, found, .lacks_rule = walk->lacks_rule };
	return found.known;
}

/*
 * With a link register, a frame begins with the return address, and the frame pointer points just below it.
 * The runtime fakes a call to asyncPreempt by pushing that register.
 */
static enum unwind_step step_in_go_by_link(struct walk *walk, const struct go_function *function,
					   uint64_t size)
{
	const struct arch_unwinding *cpu = walk->cpu;
	const uint64_t word = sizeof(uint64_t);
	struct registers caller = { 0 };
	uint64_t sp, pc, link;

	if (!registers_get(&walk->now, cpu->sp, &sp))
		sp = walk->now.values[cpu->fp] + word;
	if (size ? !stack_read(walk->job->memory, sp, &pc) : !registers_get(&walk->now, cpu->link, &pc))
		return STEP_FAILED;
	walk->frame_address = sp += size;
	walk->exact = g_str_equal(function->name, "runtime.asyncPreempt");
	if (walk->exact && stack_read(walk->job->memory, sp, &link))
		registers_set(&caller, cpu->link, link);
	sp += walk->exact ? 2 * word : 0;
	registers_set(&caller, cpu->fp, sp - word);
	registers_set(&caller, cpu->sp, sp);
	registers_set(&caller, REGISTER_PC, pc);
	walk->now = caller;
	return pc ? STEP_TAKEN : STEP_FAILED;
}

/* A function that has a frame keeps its caller's frame pointer at the top of it. */
static enum unwind_step step_in_go(struct walk *walk, const struct code_place *place,
				   const struct go_function *function, struct chain *chain)
{
	const struct arch_unwinding *cpu = walk->cpu;
	const uint64_t word = sizeof(uint64_t);
	struct registers caller = { 0 };
	uint64_t size = 0, sp, pc, frame;

	walk->ends_by_rule = begins_go_stack(walk, function);
	if (walk->ends_by_rule)
		return STEP_AT_END;
	if (cpu->link != NO_REGISTER && find_go_frame_size(place, function, &size))
		return step_in_go_by_link(walk, function, size - word);
	if (!find_go_frame_size(place, function, &size) || !registers_get(&walk->now, cpu->sp, &sp)) {
		if (function->switches_stacks && step_to_goroutine(walk, place, function))
			return STEP_TAKEN;
		/* Without a frame, or before it has made it, the frame pointer leads past its caller. */
		if (walk->exact || !go_table_frame_size(place->binary->go, function, place->address, &size) ||
		    !size)
			chain_mark_cut(chain);
		/* A goroutine's stack may lie below the one that it has switched to. */
		walk->now.values[cpu->sp] = 0;
		return step_by_frame_pointer(walk) == STEP_TAKEN ? STEP_TAKEN : STEP_FAILED;
	}
	walk->frame_address = sp + size;
	if (!stack_read(walk->job->memory, sp + size - word, &pc) || !pc)
		return STEP_FAILED;
	if (registers_get(&walk->now, cpu->fp, &frame) &&
	    (frame != sp + size - 2 * word || stack_read(walk->job->memory, frame, &frame)))
		registers_set(&caller, cpu->fp, frame);
	registers_set(&caller, cpu->sp, sp + size);
	registers_set(&caller, REGISTER_PC, pc);
	walk->now = caller;
	/* The runtime fakes a call to this at the instruction that a signal has interrupted. */
	walk->exact = g_str_equal(function->name, "runtime.asyncPreempt");
	return STEP_TAKEN;
}

static enum unwind_step step(struct unwinder *unwinder, struct walk *walk, const struct code_place *place,
			     struct chain *chain)
{
	struct go_function function;

	if (find_go_function(walk->job->arch, place, &function))
		return step_in_go(walk, place, &function, chain);
	Dwarf_Frame *rule = find_rule(unwinder, walk->job->arch, place);
	bool has_stack_pointer = walk->now.known >> walk->cpu->sp & 1;
	enum unwind_step result = rule ? step_by_rule(walk, rule)
				  : step_out_of_handler(walk, place) || step_by_link(unwinder, walk, place)
					  ? STEP_TAKEN
					  : step_by_frame_pointer(walk);

	walk->lacks_rule |= !rule;
	if (result != STEP_FAILED || !rule || has_stack_pointer || walk->frame_address)
		return result;
	/* The function has no frame of its own, so the frame pointer leads past its caller. */
	chain_mark_cut(chain);
	return step_by_frame_pointer(walk);
}

bool unwinder_has_rule(struct unwinder *unwinder, const struct arch *arch, const struct code_place *place)
{
	return find_rule(unwinder, arch, place);
}

enum unwind_step unwind_one(struct unwinder *unwinder, const struct unwind_job *job,
			    const struct code_place *place, struct unwind_frame *frame)
{
	struct walk walk = { job, job->arch->unwinding, frame->registers, frame->is_exact };
	Dwarf_Frame *rule = find_rule(unwinder, job->arch, place);
	enum unwind_step result = rule ? step_by_rule(&walk, rule) : step_by_frame_pointer(&walk);

	*frame = (struct unwind_frame){ walk.now, walk.exact, walk.frame_address };
	return result;
}

bool unwind(struct unwinder *unwinder, const struct unwind_job *job, struct chain *chain)
{
	const struct arch *arch = job->arch;
	struct walk walk = { job, arch->unwinding, job->registers, .exact = true };
	size_t start = chain->count;
	enum unwind_step result = STEP_TAKEN;

	while (result == STEP_TAKEN && !chain_is_full(chain)) {
		uint64_t pc = walk.now.values[REGISTER_PC];
		struct code_place place = job->find_code(job->context, pc - !walk.exact);
		if (place.pending) {
			chain->count = start;
			return false;
		}
		if (address_is_marker(pc) || (!place.is_code && chain->count > start))
			break;
		if (job->trace &&
		    !job->trace->visit(job->trace, pc, walk.now.values[walk.cpu->sp], walk.exact))
			break;
		if (walk.exact)
			chain_add(chain, job->marker);
		chain_add(chain, pc);
		if (place.runtime_address)
			chain_add(chain, place.runtime_address);
		walk.frame_address = 0;
		result = place.is_code && !place.is_opaque ? step(unwinder, &walk, &place, chain)
							   : STEP_FAILED;
	}
	if (job->trace)
		*job->trace = (struct unwind_trace){ job->trace->visit, walk.ends_by_rule, walk.lacks_rule,
						     walk.frame_address };
	bool at_page_edge = walk.frame_address && (walk.frame_address & (walk.cpu->page_size - 1)) <= 8;
	if (chain->count == start)
		chain_add(chain, CONTEXT_CUT);
	else if (result != STEP_AT_END && !(job->bare && at_page_edge && !chain_is_full(chain)))
		chain_mark_cut(chain);
	return true;
}
