#include "guest/unwind/program_unwinder.h"

#include "guest/arch/guest_arch.h"

struct program_unwinder {
	const struct guest_arch *arch;
	struct unwinder *unwinder;
	void *finder, *bare_walker; /* Each may be NULL. */
};

struct program_unwinder *program_unwinder_create(void)
{
	struct program_unwinder *program = g_new(struct program_unwinder, 1);

	*program = (struct program_unwinder){ guest_arch_native(), unwinder_create() };
	if (program->arch->sp_finder)
		program->finder = program->arch->sp_finder->create(program->unwinder);
	if (program->arch->bare_walker)
		program->bare_walker = program->arch->bare_walker->create(program->unwinder);
	return program;
}

void program_unwinder_destroy(struct program_unwinder *unwinder)
{
	if (unwinder->finder)
		unwinder->arch->sp_finder->destroy(unwinder->finder);
	if (unwinder->bare_walker)
		unwinder->arch->bare_walker->destroy(unwinder->bare_walker);
	unwinder_destroy(unwinder->unwinder);
	g_free(unwinder);
}

static void add_with_gap(const struct unwind_job *job, const GArray *outer, struct chain *chain)
{
	uint64_t pc = job->registers.values[REGISTER_PC];

	job->find_code(job->context, pc);
	chain_add_cut_leaf(chain, job->marker, pc);
	for (size_t i = 0; i < outer->len && !chain_is_full(chain); i++) {
		job->find_code(job->context, g_array_index(outer, uint64_t, i) - 1);
		chain_add(chain, g_array_index(outer, uint64_t, i));
	}
	if (chain_is_full(chain))
		chain_add(chain, CONTEXT_CUT);
}

bool program_unwind(struct program_unwinder *unwinder, const struct program_job *job, struct chain *chain)
{
	const struct guest_arch *arch = unwinder->arch;
	struct unwind_job completed = job->unwind;
	struct sp_finding finding = { SP_NOT_FOUND };
	unsigned sp = completed.arch->unwinding->sp;

	if (unwinder->finder && !(completed.registers.known >> sp & 1) && !completed.memory->is_32_bit)
		finding = arch->sp_finder->find(unwinder->finder, job);
	if (finding.outcome == SP_PENDING)
		return false;
	if (finding.outcome == SP_OUTERMOST) {
		chain_add(chain, completed.marker);
		chain_add(chain, completed.registers.values[REGISTER_PC]);
		return true;
	}
	if (finding.outcome == SP_AMBIGUOUS) {
		add_with_gap(&completed, finding.outer, chain);
		return true;
	}
	if (finding.outcome == SP_FOUND)
		registers_set(&completed.registers, sp, finding.sp);
	if (!completed.bare || !unwinder->bare_walker ||
	    (arch->bare_walker->needs_sp && !(completed.registers.known >> sp & 1)))
		return unwind(unwinder->unwinder, &completed, chain);
	arch->bare_walker->walk(unwinder->bare_walker, &completed, chain,
				job->interruption ? job->interruption : &(struct interruption){ 0 });
	return true;
}
