#include "guest/testprog/bare_guest.h"

#include "guest/arch/guest_arch.h"
#include "host/base/clock.h"
#include "host/perfdata/notes/vcpu_notes.h"

#define LAST_WORDS (CAPTURE_TRIPLE_FAULT | CAPTURE_FAILURE_EXIT)

enum {
	MOST_THREADS = 1 << 14,
	LARGEST_FRAME = 1 << 16,
};

struct glimpse {
	uint64_t time_ns, halt_ip; /* The second is 0 unless it was of a halt. */
	struct vcpu_identity vcpu;
};

/* An event while it is made. Its stack is @chain from the address at @first on. */
struct draft {
	struct event_note note;
	struct chain chain;
	size_t first;
	struct interruption interruption;
};

void bare_guest_init(struct bare_guest *bare)
{
	bare->unwinder = program_unwinder_create();
	bare->glimpses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void bare_guest_deinit(struct bare_guest *bare)
{
	program_unwinder_destroy(bare->unwinder);
	g_hash_table_unref(bare->glimpses);
}

/* KVM rewrites a hypercall that is the other vendor's, so once the guest is known a few bytes may differ. */
static bool has_code(const struct bare_guest *bare, const struct capture *capture)
{
	struct code_place place = bare->find_code(bare->context, capture->code_address);
	struct cursor code =
		place.binary ? elf_file_bytes_at(place.binary->file, place.address) : (struct cursor){ 0 };
	size_t size = MIN(code.size, CAPTURE_CODE_SIZE), differences = 0;

	for (size_t i = 0; i < size; i++)
		differences += code.data[i] != capture->code[i];
	return bare->is_recognised ? size && differences <= size / 4
				   : size >= CAPTURE_CODE_SIZE / 2 && !differences;
}

static struct registers registers_of(const struct capture *capture)
{
	return guest_arch_native()->capture_registers(capture, capture->ip);
}

static bool find_sp(const struct capture *capture, uint64_t *ret)
{
	struct registers registers = registers_of(capture);

	return registers_get(&registers, guest_arch_native()->capture_arch(capture)->unwinding->sp, ret);
}

static bool returns_to_code(const struct bare_guest *bare, const struct observation *observation)
{
	struct stack_memory memory = observation_memory(observation);
	struct registers registers = registers_of(&observation->capture);
	uint64_t word;

	if (registers_get(&registers,
			  guest_arch_native()->capture_arch(&observation->capture)->unwinding->link, &word))
		return bare->find_code(bare->context, word).binary;
	return find_sp(&observation->capture, &word) && stack_read(&memory, word, &word) &&
	       bare->find_code(bare->context, word).binary;
}

bool bare_guest_recognise(struct bare_guest *bare, const struct observation *observation)
{
	const struct capture *capture = &observation->capture;

	if (capture->flags & CAPTURE_HAS_CODE && has_code(bare, capture))
		return bare->is_recognised = true;
	return capture->flags & (CAPTURE_TRIPLE_FAULT | CAPTURE_EXCEPTION_LOOP) &&
	       (bare->is_recognised || returns_to_code(bare, observation));
}

static void unwind_from(struct bare_guest *bare, const struct observation *observation, uint64_t ip,
			uint64_t marker, struct chain *chain, struct interruption *ret)
{
	const struct guest_arch *arch = guest_arch_native();
	struct stack_memory memory = observation_memory(observation);
	struct unwind_job job = { arch->capture_registers(&observation->capture, ip),
				  &memory,
				  bare->find_code,
				  bare->context,
				  marker,
				  .bare = true,
				  .arch = arch->capture_arch(&observation->capture) };

	program_unwind(
		bare->unwinder,
		&(struct program_job){ job, bare->find_code, .space = bare->space, .interruption = ret },
		chain);
}

enum drop_cause bare_guest_unwind(void *state, const struct observation *observation, uint64_t ip,
				  uint16_t *cpumode, struct chain *chain)
{
	unwind_from(state, observation, ip, cpumode_marker(*cpumode), chain, NULL);
	return 0;
}

static void add_stack(struct bare_guest *bare, const struct observation *observation, struct draft *draft)
{
	unwind_from(bare, observation, observation->capture.ip, PERF_CONTEXT_GUEST_KERNEL, &draft->chain,
		    &draft->interruption);
	draft->first = 1;
}

static bool has_frame(const struct draft *draft)
{
	return draft->first < draft->chain.count && !address_is_marker(draft->chain.words[draft->first]);
}

/* The next address is one to return to, and the first must lie inside its instruction. */
static void drop_frame(struct draft *draft)
{
	draft->first++;
	if (has_frame(draft))
		draft->chain.words[draft->first]--;
}

static void send_event(const struct bare_guest *bare, const struct capture *capture, struct draft *draft)
{
	if (has_frame(draft) && !bare->find_code(bare->context, draft->chain.words[draft->first]).is_code) {
		draft->note.flags |= EVENT_IS_WILD;
		draft->note.target = draft->chain.words[draft->first];
		drop_frame(draft);
	}
	if (has_frame(draft)) {
		draft->chain.words[--draft->first] = PERF_CONTEXT_GUEST_KERNEL;
		draft->note.chain =
			cursor_make(draft->chain.words + draft->first,
				    (draft->chain.count - draft->first) * sizeof(uint64_t), false);
	}
	draft->note.tid = (int32_t)capture->tid;
	draft->note.flags |= bare->event_flags | (capture->flags & CAPTURE_NESTED ? EVENT_IS_NESTED : 0);
	guest_put_note(bare->guest, event_note_encode(OWN_VM, capture->time_ns, &draft->note));
}

/* The stack then begins at the instruction that faulted, and not in the handler. */
static void blame_exception(const struct capture *capture, uint64_t vector, struct draft *draft)
{
	const struct interruption *interruption = &draft->interruption;
	bool is_found = interruption->index && (!interruption->has_vector || interruption->vector == vector);

	draft->note.kind = EVENT_FAULT;
	draft->note.fault = arch_running()->exits->describe_exception((uint8_t)vector, interruption->error,
								      capture->fault_address);
	draft->note.fault.has_error &= is_found;
	draft->first = is_found ? interruption->index + 1 : draft->chain.count;
}

static void blame_assertion(const struct bare_guest *bare, const struct ucall *ucall, struct draft *draft)
{
	draft->note.kind = EVENT_ASSERTION;
	draft->note.expression = ucall->expression;
	draft->note.message = ucall->message;
	draft->note.file = ucall->file;
	draft->note.line = (uint32_t)ucall->line;
	while (has_frame(draft) && ucall_is_made_at(&bare->ucalls, draft->chain.words[draft->first]))
		drop_frame(draft);
	uint64_t missing = ucall_find_missing_frame(&bare->ucalls, ucall,
						    has_frame(draft) ? draft->chain.words[draft->first] : 0);
	if (!missing || draft->first < 2)
		return;
	if (has_frame(draft))
		draft->chain.words[draft->first]++;
	draft->chain.words[--draft->first] = missing;
}

static struct cursor bytes_at(const struct stack_memory *memory, uint64_t address)
{
	for (size_t i = memory->count; i--;) {
		const struct stack_segment *segment = &memory->segments[i];
		if (address - segment->address < segment->size)
			return cursor_make(segment->bytes + (address - segment->address),
					   segment->size - (address - segment->address), false);
	}
	return (struct cursor){ 0 };
}

/* Returns false if it is not a selftest's. Those are not position-independent. */
static bool add_ucall(struct bare_guest *bare, const struct observation *observation, struct draft *draft)
{
	const struct capture *capture = &observation->capture;
	struct code_place place = bare->find_code(bare->context, capture->ip);
	struct stack_memory memory = observation_memory(observation);
	SCOPED(ucall_deinit) struct ucall ucall = { 0 };

	if (!place.binary || place.address != capture->ip)
		return false;
	if (bare->asked != place.binary)
		bare->ucalls = ucall_layout_find((struct binary *)place.binary);
	bare->asked = place.binary;
	if (!bare->ucalls.binary ||
	    !ucall_decode(&bare->ucalls, capture->operand, bytes_at(&memory, capture->operand), &ucall))
		return false;
	draft->note.ucall = ucall.text;
	if (ucall.is_exception || ucall.kind == UCALL_ABORT)
		add_stack(bare, observation, draft);
	if (ucall.is_exception)
		blame_exception(capture, ucall.vector, draft);
	else if (ucall.kind == UCALL_ABORT)
		blame_assertion(bare, &ucall, draft);
	send_event(bare, capture, draft);
	return true;
}

/* Its last page fault was at the stack pointer, where there is no memory, and its stack goes on above. */
static bool has_overflowed(const struct observation *observation)
{
	struct stack_memory memory = observation_memory(observation);
	uint64_t sp, address = observation->capture.fault_address;

	return find_sp(&observation->capture, &sp) && address + CAPTURE_PAGE - sp < 2ULL * CAPTURE_PAGE &&
	       !stack_read(&memory, address, &sp) && memory.count &&
	       memory.segments[0].address - address < LARGEST_FRAME;
}

static void describe_triple_fault(const struct observation *observation, struct event_note *note)
{
	const struct capture *capture = &observation->capture;
	const struct capture_exit *exit = &capture->exit;
	const struct arch_exits *arch = arch_running()->exits;
	struct exit_details details = { 0 };

	arch->decode(&(struct exit_fields){ exit->reason, exit->reason_class, exit->info1, exit->info2,
					    exit->interruption, exit->error, true },
		     &details);
	note->kind = EVENT_TRIPLE_FAULT;
	note->fault = details.fault;
	note->fault.address = capture->fault_address;
	note->fault.has_address =
		capture->fault_address || (details.fault.has_vector &&
					   arch->describe_exception(details.fault.vector, 0, 0).has_address);
	note->flags = has_overflowed(observation) ? EVENT_IS_OVERFLOW : 0;
}

/* The sampler has chosen as much already, unless it sends every exit. */
static bool is_due(const struct bare_guest *bare, const struct capture *capture)
{
	struct glimpse now = { capture->time_ns, capture->flags & CAPTURE_HALT ? capture->ip : 0,
			       capture->vcpu };
	const struct glimpse *last = g_hash_table_lookup(bare->glimpses, GUINT_TO_POINTER(capture->tid));

	if (last && last->vcpu.vm == now.vcpu.vm &&
	    now.time_ns < last->time_ns + SECOND_NS / GLIMPSES_A_SECOND &&
	    (!now.halt_ip || now.halt_ip == last->halt_ip))
		return false;
	if (g_hash_table_size(bare->glimpses) == MOST_THREADS)
		g_hash_table_remove_all(bare->glimpses);
	g_hash_table_insert(bare->glimpses, GUINT_TO_POINTER(capture->tid), g_memdup2(&now, sizeof(now)));
	return true;
}

void bare_guest_add_exit(void *state, const struct observation *observation)
{
	const struct capture *capture = &observation->capture;
	struct draft draft;

	draft.note = (struct event_note){ 0 };
	draft.interruption = (struct interruption){ 0 };
	draft.first = draft.chain.count = 0;
	if ((capture->flags & CAPTURE_UCALL && add_ucall(state, observation, &draft)) ||
	    (!(capture->flags & LAST_WORDS) && !is_due(state, capture)))
		return;
	add_stack(state, observation, &draft);
	if (capture->flags & CAPTURE_TRIPLE_FAULT)
		describe_triple_fault(observation, &draft.note);
	else if (capture->flags & CAPTURE_FAILURE_EXIT && draft.interruption.index &&
		 draft.interruption.vector <= UINT8_MAX)
		blame_exception(capture, draft.interruption.vector, &draft);
	else
		draft.note.kind = capture->flags & CAPTURE_FAILURE_EXIT ? EVENT_FAILURE_EXIT
				  : capture->flags & CAPTURE_HALT	? EVENT_HALTED
									: EVENT_RUNNING;
	send_event(state, capture, &draft);
}
