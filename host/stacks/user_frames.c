#include "host/stacks/user_frames.h"

#include "host/stacks/call_records.h"
#include "host/stacks/unwind.h"

struct user_frames {
	const struct machines *machines;
	struct dso_files *files;
	const struct warnings *warnings;
	GHashTable *missed; /* The dsos that have had their warning. */
	struct unwinder *unwinder;
	struct call_records *calls;
	const struct arch *arch;
	struct process *process; /* Of the sample at hand. */
	struct chain chain;
};

struct user_frames *user_frames_create(const struct machines *machines, struct dso_files *files,
				       const struct warnings *warnings)
{
	struct user_frames *frames = g_new(struct user_frames, 1);

	*frames = (struct user_frames){ machines,
					files,
					warnings,
					g_hash_table_new(NULL, NULL),
					unwinder_create(),
					call_records_create(),
					arch_named(machines->metadata->arch) };
	return frames;
}

void user_frames_destroy(struct user_frames *frames)
{
	unwinder_destroy(frames->unwinder);
	call_records_destroy(frames->calls);
	g_hash_table_unref(frames->missed);
	g_free(frames);
}

bool event_has_user_frames(const struct event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_REGS_USER || event_records_calls(event);
}

/* With --call-graph dwarf, programs may lack frame pointers, so those are followed only in JIT code. */
static struct code_place find_code(void *context, uint64_t address)
{
	struct user_frames *frames = context;
	const struct mapping *map = addr_space_find(&frames->process->space, address);
	const struct dso *dso = dsos_at(&frames->machines->dsos, map->dso);
	struct code_place place = { .is_code = map->dso && map->executable };

	if (!place.is_code || dso->kind == DSO_JIT)
		return place;
	const struct dso_file *file = dso_files_open(frames->files, map->dso, NULL);
	if (file->binary &&
	    elf_file_address(file->binary->file, mapping_file_off(map, address), &place.address))
		place.binary = file->binary;
	place.is_opaque = !place.binary;
	/* Without stored symbols, a missing file is already reported for its unresolved names. */
	if (!file->binary && dso->stored.symbols && g_hash_table_add(frames->missed, (void *)dso))
		warnings_add(frames->warnings,
			     "stacks are cut in %s, which is not here as it was recorded. Give --symfs, or "
			     "keep it with kvmprof buildid-cache",
			     file->path);
	return place;
}

static struct registers convert_registers(const struct sampled_registers *sampled,
					  const struct arch_unwinding *cpu)
{
	struct registers registers = { 0 };
	uint64_t value;

	for (unsigned number = 0; number < G_N_ELEMENTS(cpu->from_perf); number++) {
		if (cpu->from_perf[number] != NO_REGISTER && sampled_register(sampled, number, &value))
			registers_set(&registers, cpu->from_perf[number], value);
	}
	return registers;
}

/* Returns false if the registers do not say where the user's code was. */
static bool unwind_copy(struct user_frames *frames, const struct sample_extras *extras)
{
	const struct arch_unwinding *cpu = frames->arch->unwinding;
	struct stack_memory memory = {
		1, { { .size = extras->user_stack.size, .bytes = extras->user_stack.data } }
	};
	struct unwind_job job = { .memory = &memory,
				  .find_code = find_code,
				  .context = frames,
				  .marker = PERF_CONTEXT_USER,
				  .arch = frames->arch };
	uint64_t pc;

	if (!cpu)
		return false;
	job.registers = convert_registers(&extras->user_registers, cpu);
	if (!registers_get(&job.registers, REGISTER_PC, &pc))
		return false;
	if (extras->user_registers.abi == PERF_SAMPLE_REGS_ABI_64 && !extras->user_stack.swap &&
	    registers_get(&job.registers, cpu->sp, &memory.segments->address))
		return unwind(frames->unwinder, &job, &frames->chain);
	chain_add(&frames->chain, PERF_CONTEXT_USER);
	chain_add(&frames->chain, pc);
	chain_add(&frames->chain, CONTEXT_CUT);
	return true;
}

/* A leaf function saves no frame record, so its caller is only in the link register. */
static void add_link(struct user_frames *frames, const struct sample_extras *extras, uint64_t pc,
		     struct cursor rest)
{
	const struct arch_unwinding *cpu = frames->arch->unwinding;
	uint64_t link;

	if (!cpu || cpu->link == NO_REGISTER || extras->user_registers.abi != PERF_SAMPLE_REGS_ABI_64 ||
	    !sampled_register(&extras->user_registers, cpu->perf_link, &link))
		return;
	struct code_place place = find_code(frames, pc);
	link &= cpu->address_mask;
	if (link != cursor_u64(&rest) && unwinder_returns_by_link(frames->unwinder, frames->arch, &place))
		chain_add(&frames->chain, link);
}

struct cursor user_frames_complete(struct user_frames *frames, const struct record *sample,
				   struct thread *thread, bool stitch)
{
	const struct sample_extras *extras = record_extras(sample);
	struct cursor given = sample->sample.callchain;
	struct chain *chain = &frames->chain;

	frames->process = thread->process;
	chain->count = 0;
	for (uint64_t word; cursor_left(&given) && (word = cursor_u64(&given)) != PERF_CONTEXT_USER;)
		chain_add(chain, word);
	uint64_t pc = cursor_u64(&given);
	if (!pc && record_cpumode(sample) == PERF_RECORD_MISC_USER)
		pc = sample->sample.ip;
	bool has_own = !given.overrun && !extras->user_stack.size;

	if (event_records_calls(sample->event) && branches_count(&extras->branches)) {
		call_records_add_to_chain(frames->calls, extras, pc, stitch ? thread : NULL,
					  frames->machines->metadata->branch_capacity, chain);
	} else if (has_own) {
		chain_add(chain, PERF_CONTEXT_USER);
		chain_add(chain, pc);
		if (!sample->event->attr.exclude_callchain_user)
			add_link(frames, extras, pc, given);
		while (cursor_left(&given))
			chain_add(chain, cursor_u64(&given));
		if (chain->count == G_N_ELEMENTS(chain->words))
			chain->words[chain->count - 1] = CONTEXT_CUT;
	} else if (!(sample->event->attr.sample_type & PERF_SAMPLE_STACK_USER) ||
		   !unwind_copy(frames, extras)) {
		return sample->sample.callchain;
	}
	return cursor_make(chain->words, chain->count * sizeof(*chain->words), false);
}
