#include "guest/vm/tracer.h"

#include "guest/linux/recovery.h"
#include "guest/linux/resets.h"
#include "guest/testprog/code.h"
#include "guest/unwind/user_stacks.h"
#include "host/machine/locations.h"

struct traced_guest {
	struct linux_reader *reader;
	struct calls *calls;
	struct processes processes;
	uint64_t reset_ns, reset_jiffies; /* Of the last sign of a reset, unless the kernel has run since. */
};

struct tracer {
	struct ledger ledger;
	struct unwinder *unwinder;
	struct user_stacks *user_stacks;
	struct hypervisor_code *hypervisors;
	GHashTable *guests; /* By generation. */
	struct kernel_stack stack, stack_without_sp;
	struct comparison comparison;
};

static void guest_destroy(void *pointer)
{
	struct traced_guest *guest = pointer;

	processes_deinit(&guest->processes);
	calls_destroy(guest->calls);
	linux_reader_destroy(guest->reader);
	g_free(guest);
}

struct tracer *tracer_create(const struct symbol_sources *sources, struct drop_tally *drops)
{
	struct tracer *tracer = g_new0(struct tracer, 1);

	tracer->ledger.files = g_ptr_array_new_with_free_func((GDestroyNotify)guest_file_destroy);
	tracer->ledger.drops = drops;
	tracer->ledger.out = g_byte_array_new();
	tracer->unwinder = unwinder_create();
	tracer->user_stacks = user_stacks_create(&tracer->ledger, tracer->unwinder, sources);
	tracer->hypervisors = hypervisor_code_create();
	tracer->guests = g_hash_table_new_full(NULL, NULL, NULL, guest_destroy);
	return tracer;
}

void tracer_destroy(struct tracer *tracer)
{
	user_stacks_destroy(tracer->user_stacks);
	g_hash_table_unref(tracer->guests);
	unwinder_destroy(tracer->unwinder);
	hypervisor_code_destroy(tracer->hypervisors);
	g_ptr_array_unref(tracer->ledger.files);
	g_byte_array_unref(tracer->ledger.out);
	g_free(tracer);
}

static struct traced_guest *guest_of(const struct tracer *tracer, uint64_t generation)
{
	return g_hash_table_lookup(tracer->guests, GSIZE_TO_POINTER(generation));
}

void tracer_add_guest(struct tracer *tracer, uint64_t generation, struct linux_reader *reader)
{
	struct traced_guest *guest = guest_of(tracer, generation);

	if (guest) {
		calls_destroy(guest->calls);
		linux_reader_destroy(guest->reader);
	} else {
		guest = g_new0(struct traced_guest, 1);
		processes_init(&guest->processes, &tracer->ledger);
		g_hash_table_insert(tracer->guests, GSIZE_TO_POINTER(generation), guest);
	}
	guest->reader = reader;
	guest->calls = calls_create(reader);
}

void tracer_remove_guest(struct tracer *tracer, uint64_t generation)
{
	g_hash_table_remove(tracer->guests, GSIZE_TO_POINTER(generation));
}

void tracer_add_map(struct tracer *tracer, const struct map_record *map)
{
	hypervisor_code_add(tracer->hypervisors, map);
}

static bool find_test_program(const struct tracer *tracer, struct observation *seen)
{
	const struct capture *capture = &seen->capture;
	uint64_t ip = capture->registers[KVM_REG_IP];

	if (!seen->test_program && capture->flags & CAPTURE_HAS_CODE && !address_is_high(ip))
		seen->test_program = hypervisor_code_match(tracer->hypervisors, (int32_t)capture->pid,
							   ip & -(uint64_t)CAPTURE_CODE_SIZE, capture->code,
							   CAPTURE_CODE_SIZE);
	return seen->test_program;
}

struct observation *tracer_observe(struct tracer *tracer, const struct capture *capture)
{
	struct observation *seen = g_malloc(sizeof(*seen) + capture->size);
	struct traced_guest *guest = guest_of(tracer, capture->generation);

	memset(seen, 0, offsetof(struct observation, capture));
	memcpy((char *)seen + offsetof(struct observation, capture), capture,
	       sizeof(*capture) + capture->size);
	if (guest) {
		for (const struct capture_slot *slot = capture->slots; slot < capture->slots + CAPTURE_SLOTS;
		     slot++)
			guest_ram_add_slot(guest->reader->ram,
					   (struct ram_slot){ slot->gpa, slot->hva, slot->size });
		if (capture->flags & CAPTURE_HAS_TASK)
			seen->task =
				processes_observe(&guest->processes, guest->reader, capture, &seen->space);
		known_space_share(seen->space);
	} else {
		find_test_program(tracer, seen);
	}
	return seen;
}

void observation_destroy(struct observation *observation)
{
	if (!observation)
		return;
	observation_destroy(observation->without_sp);
	known_space_destroy(observation->space);
	g_free(observation);
}

static struct stack_memory memory_of(const struct observation *observation)
{
	const struct capture *capture = &observation->capture;
	struct stack_memory memory = { MIN(capture->segment_count, CAPTURE_SEGMENTS) };
	const uint8_t *bytes = (const uint8_t *)(observation + 1);

	for (size_t i = 0; i < memory.count; bytes += capture->segments[i++].size)
		memory.segments[i] =
			(struct stack_segment){ capture->segments[i].gva, capture->segments[i].size, bytes };
	return memory;
}

static struct registers registers_of(const struct capture *capture, uint64_t ip)
{
	static const uint8_t first_eight[] = {
		X86_AX, X86_CX, X86_DX, X86_BX, X86_SP, X86_BP, X86_SI, X86_DI
	};
	struct registers registers = { 0 };

	for (unsigned i = 0; i < X86_REGISTERS; i++) {
		if (i != KVM_REG_SP || capture->flags & CAPTURE_HAS_SP)
			registers_set(&registers, i < G_N_ELEMENTS(first_eight) ? first_eight[i] : i,
				      capture->registers[i]);
	}
	registers_set(&registers, REGISTER_PC, ip);
	return registers;
}

static void find_kernel_stack(const struct traced_guest *guest, const struct observation *observation,
			      uint64_t ip, struct kernel_stack *ret)
{
	const struct linux_kernel_info *info = guest->reader->info;
	const struct capture *capture = &observation->capture;
	struct stack_memory memory = memory_of(observation);
	struct registers registers = registers_of(capture, ip);
	struct recovery_job job = { { &info->orc, &memory, capture->task.stack_top },
				    &info->functions,
				    guest->calls,
				    capture->task.irq_stack_top };

	if (capture->flags & CAPTURE_HAS_SP)
		kernel_stack_unwind(&job.stack, &registers, ret);
	else
		kernel_stack_recover(&job, &registers, ret);
	kernel_stack_confine(ret, capture->task.stack_top, info->stack_size, capture->task.irq_stack_top);
}

/* A stack that cannot be finished even with the stack pointer is no measure. */
static void compare(const struct kernel_stack *whole, const struct kernel_stack *without_sp,
		    struct comparison *tally)
{
	bool equal = whole->count == without_sp->count;

	for (size_t i = 0; equal && i < whole->count; i++)
		equal = whole->frames[i].pc == without_sp->frames[i].pc;
	if (without_sp->end == STACK_CUT || without_sp->has_gap)
		tally->cut++;
	else
		*(equal ? &tally->equal : &tally->wrong) += 1;
}

/* Returns whether it goes on in a program, whose registers are then in the tracer's stack. */
static bool trace_kernel(struct tracer *tracer, const struct traced_guest *guest,
			 const struct observation *observation, uint64_t ip, struct chain *chain)
{
	const struct kernel_stack *stack = &tracer->stack;

	find_kernel_stack(guest, observation, ip, &tracer->stack);
	if (observation->without_sp && stack->end != STACK_CUT) {
		find_kernel_stack(guest, observation->without_sp, ip, &tracer->stack_without_sp);
		compare(stack, &tracer->stack_without_sp, &tracer->comparison);
	}
	for (size_t i = 0; i < stack->count; i++) {
		if (stack->frames[i].exact)
			chain_add(chain, PERF_CONTEXT_GUEST_KERNEL);
		chain_add(chain, stack->frames[i].pc);
	}
	if (stack->end == STACK_CUT || stack->has_gap)
		chain_add(chain, CONTEXT_CUT);
	return stack->end == STACK_FROM_USER;
}

static void trace_linux(struct tracer *tracer, const struct traced_guest *guest,
			const struct observation *observation, uint64_t ip, struct chain *chain)
{
	struct stack_memory memory = memory_of(observation);
	struct registers registers = registers_of(&observation->capture, ip);

	if (!address_is_high(ip))
		user_stacks_unwind(tracer->user_stacks, observation->space, &registers, &memory, chain);
	else if (trace_kernel(tracer, guest, observation, ip, chain))
		user_stacks_unwind(tracer->user_stacks, observation->space, &tracer->stack.user, &memory,
				   chain);
}

static void trace_test_program(struct tracer *tracer, const struct observation *observation, uint64_t ip,
			       uint64_t marker, struct chain *chain)
{
	struct stack_memory memory = memory_of(observation);
	struct unwind_job job = { registers_of(&observation->capture, ip),
				  &memory,
				  hypervisor_code_find,
				  observation->test_program,
				  marker,
				  .bare = true };

	unwind(tracer->unwinder, &job, chain);
}

/* A reset leaves the old kernel's current task in memory, until the recorder finds that the kernel has gone.
 */
static bool kernel_runs(struct traced_guest *guest, const struct capture *capture, uint64_t ip)
{
	const struct linux_kernel_info *info = guest->reader->info;

	if (capture->flags & CAPTURE_NESTED || capture->time_ns < guest->reset_ns)
		return true;
	if (guest->reset_ns && jiffies_have_moved(guest->reset_jiffies, capture->jiffies))
		guest->reset_ns = 0;
	if (!guest->reset_ns &&
	    (capture->flags & CAPTURE_NOT_LONG_MODE ||
	     address_shows_reset((struct kernel_extent){ info->start_gva, info->end_gva }, ip))) {
		guest->reset_ns = capture->time_ns;
		guest->reset_jiffies = capture->jiffies;
	}
	return !guest->reset_ns;
}

static enum drop_cause find_obstacle(struct tracer *tracer, struct traced_guest *guest,
				     struct observation *observation, uint64_t ip)
{
	uint32_t flags = observation->capture.flags;

	if (flags & CAPTURE_ENCRYPTED)
		return DROP_ENCRYPTED;
	if (!guest)
		return flags & CAPTURE_NESTED || find_test_program(tracer, observation) ? 0 : DROP_NO_KERNEL;
	if (!kernel_runs(guest, &observation->capture, ip))
		return DROP_NO_KERNEL;
	return flags & (CAPTURE_HAS_TASK | CAPTURE_NESTED) ? 0 : DROP_UNREADABLE_TASK;
}

enum drop_cause tracer_trace(struct tracer *tracer, struct observation *observation, uint64_t ip,
			     uint64_t marker, struct chain *chain)
{
	struct traced_guest *guest = guest_of(tracer, observation->capture.generation);
	enum drop_cause obstacle = find_obstacle(tracer, guest, observation, ip);
	bool is_firmware = guest && marker == PERF_CONTEXT_GUEST_KERNEL && !address_is_high(ip);

	if (observation->capture.flags & CAPTURE_NESTED)
		chain_add(chain, CONTEXT_NESTED);
	else if (obstacle || is_firmware || address_is_marker(ip))
		chain_add_cut_leaf(chain, marker, ip);
	else if (guest)
		trace_linux(tracer, guest, observation, ip, chain);
	else
		trace_test_program(tracer, observation, ip, marker, chain);
	if (!obstacle && observation->task) {
		chain_add(chain, CONTEXT_TASK);
		chain_add(chain, observation->task);
	}
	return obstacle;
}

bool tracer_advance(struct tracer *tracer, bool recording_has_ended)
{
	user_stacks_advance(tracer->user_stacks, recording_has_ended);
	return user_stacks_are_idle(tracer->user_stacks);
}

GByteArray *tracer_output(struct tracer *tracer)
{
	return tracer->ledger.out;
}

struct comparison tracer_comparison(const struct tracer *tracer)
{
	return tracer->comparison;
}
