#include "guest/arch/x86_64/program_recovery.h"

#include "guest/arch/x86_64/program_calls.h"
#include "host/arch/address.h"
#include "host/arch/x86/registers.h"
#include "host/symbols/go_table.h"

enum {
	MAX_CANDIDATES = 32,
	MAX_GAP = 16384,
	STARTING_FRAMES = 3, /* The C library's, which call main() or a thread's function once. */
};

struct frame {
	uint64_t pc, sp;
	bool is_exact;
};

struct candidate {
	GArray *frames; /* struct frame, from the innermost function on. */
	bool is_direct; /* The innermost function is known to be called from there. */
	bool is_proved; /* If not, it led into code that has no rules, and may or may not be the stack. */
};

struct search {
	struct unwind_trace trace;
	struct unwinder *unwinder;
	struct program_calls *calls;
	const struct program_job *job;
	uint64_t pc, frame_size;
	struct program_function leaf; /* Zeroed if it is not known. */
	bool is_refuted; /* The candidate that is being unwound. */
	size_t count;
	struct candidate candidates[MAX_CANDIDATES + 1]; /* The deepest first. */
	GArray *outer;
	struct chain chain;
};

static void *create(struct unwinder *unwinder)
{
	struct search *search = g_new0(struct search, 1);

	search->unwinder = unwinder;
	search->calls = program_calls_create(unwinder);
	search->outer = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (size_t i = 0; i < G_N_ELEMENTS(search->candidates); i++)
		search->candidates[i].frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
	return search;
}

static void destroy(void *state)
{
	struct search *search = state;

	for (size_t i = 0; i < G_N_ELEMENTS(search->candidates); i++)
		g_array_unref(search->candidates[i].frames);
	g_array_unref(search->outer);
	program_calls_destroy(search->calls);
	g_free(search);
}

static const struct frame *frame_at(const struct candidate *candidate, size_t index)
{
	return &g_array_index(candidate->frames, struct frame, index);
}

/* The kernel makes a signal's handler return to code that no call precedes: mov $15, %rax; syscall. */
static bool returns_from_signal(const struct search *search, uint64_t address)
{
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	struct code_place place = search->job->peek_code(search->job->unwind.context, address);
	struct cursor code =
		place.binary ? elf_file_bytes_at(place.binary->file, place.address) : (struct cursor){ 0 };

	return code.size >= sizeof(sigreturn) && !memcmp(code.data, sigreturn, sizeof(sigreturn));
}

/* Go makes a goroutine's first function return to the second byte of runtime.goexit, which calls nothing. */
static bool ends_goroutine(const struct search *search, uint64_t address)
{
	struct code_place place = search->job->peek_code(search->job->unwind.context, address);
	struct go_function function;

	return place.binary && go_table_find(place.binary->go, place.address, &function) &&
	       function.is_outermost && place.address == function.start + 1;
}

/* Whether the innermost function can have been the first: a goroutine starts with no frame pointer. */
static bool starts_goroutine(const struct search *search, uint64_t slot, uint64_t return_address)
{
	uint64_t bp;

	return registers_get(&search->job->unwind.registers, X86_BP, &bp) &&
	       (search->frame_size > sizeof(uint64_t) ? slot == bp + 8 : !bp) &&
	       ends_goroutine(search, return_address);
}

static enum call_link link_of(const struct search *search, uint64_t return_address, uint64_t callee)
{
	enum call_link link = program_calls_link(search->calls, return_address, callee);
	struct program_function handler;

	return link == LINK_NONE && returns_from_signal(search, return_address) &&
			       program_calls_find_function(search->calls, callee, &handler) &&
			       handler.uses & USE_POINTED_TO
		       ? LINK_INDIRECT
		       : link;
}

static bool visit(struct unwind_trace *trace, uint64_t pc, uint64_t sp, bool is_exact)
{
	struct search *search = (struct search *)trace;
	struct candidate *candidate = &search->candidates[search->count];
	const struct frame *below =
		candidate->frames->len ? frame_at(candidate, candidate->frames->len - 1) : NULL;

	search->is_refuted = below && !is_exact &&
			     link_of(search, pc, below->pc - !below->is_exact) == LINK_NONE &&
			     !ends_goroutine(search, pc);
	g_array_append_vals(candidate->frames, &(struct frame){ pc, sp, is_exact }, 1);
	return !search->is_refuted;
}

/* A test program's first function returns nowhere. A stale frame can seem to as well, but something calls
 * that. */
static bool ends_at_start(struct search *search, const struct candidate *candidate)
{
	const struct frame *last = frame_at(candidate, candidate->frames->len - 1);
	struct program_function function;

	return !chain_has(&search->chain, CONTEXT_CUT) &&
	       (search->trace.ends_by_rule || search->trace.lacks_rule ||
		(program_calls_find_function(search->calls, last->pc - !last->is_exact, &function) &&
		 !(function.uses & USE_CALLED)));
}

/* Where the copy that @segment begins ends. Pages that were never touched leave gaps in it. */
static uint64_t end_of_copy(const struct stack_memory *memory, const struct stack_segment *segment)
{
	uint64_t end = segment->address + segment->size;

	while (++segment < memory->segments + memory->count && segment->address - end <= MAX_GAP)
		end = segment->address + segment->size;
	return end;
}

/* Returns false if it met a file that is pending. A stack that runs past the copy counts as far as it was
 * seen. */
static bool try_sp(struct search *search, const struct stack_segment *segment, uint64_t sp,
		   enum call_link link)
{
	struct candidate *candidate = &search->candidates[search->count];
	struct unwind_job job = search->job->unwind;

	registers_set(&job.registers, X86_SP, sp);
	job.find_code = search->job->peek_code;
	job.trace = &search->trace;
	search->trace.visit = visit;
	search->chain.count = 0;
	g_array_set_size(candidate->frames, 0);
	if (!unwind(search->unwinder, &job, &search->chain))
		return false;
	if (search->is_refuted || !candidate->frames->len)
		return true;
	candidate->is_direct = link == LINK_DIRECT;
	candidate->is_proved = ends_at_start(search, candidate) ||
			       (!search->trace.lacks_rule &&
				search->trace.frame_address > end_of_copy(job.memory, segment) &&
				(candidate->is_direct || candidate->frames->len > STARTING_FRAMES));
	search->count += candidate->is_proved || search->trace.lacks_rule;
	return true;
}

static bool is_in_earlier_segment(const struct stack_memory *memory, const struct stack_segment *segment,
				  uint64_t address)
{
	for (const struct stack_segment *earlier = memory->segments; earlier < segment; earlier++) {
		if (address - earlier->address < earlier->size)
			return true;
	}
	return false;
}

static bool try_segment(struct search *search, const struct stack_segment *segment)
{
	uint64_t return_address;

	for (uint64_t slot = segment->address + -segment->address % 8;
	     slot < segment->address + segment->size && search->count < MAX_CANDIDATES; slot += 8) {
		if (!stack_read(search->job->unwind.memory, slot, &return_address) || !return_address ||
		    is_in_earlier_segment(search->job->unwind.memory, segment, slot))
			continue;
		enum call_link link = starts_goroutine(search, slot, return_address)
					      ? LINK_INDIRECT
					      : link_of(search, return_address, search->pc);
		if (link != LINK_NONE && !try_sp(search, segment, slot + 8 - search->frame_size, link))
			return false;
	}
	return true;
}

/* The index of the frame of @candidate that is also the caller in @shallower, or 0. */
static size_t find_shared_caller(const struct candidate *candidate, const struct candidate *shallower)
{
	for (size_t i = 1; shallower->frames->len > 1 && i < candidate->frames->len; i++) {
		if (frame_at(candidate, i)->sp == frame_at(shallower, 1)->sp)
			return i;
	}
	return 0;
}

static bool is_in_leaf(const struct search *search, uint64_t address)
{
	return address - search->leaf.start < search->leaf.end - search->leaf.start;
}

/* Whether another function has made a call from the frame that @candidate gives to the innermost one. */
static bool frame_is_taken(struct search *search, const struct candidate *candidate)
{
	const struct stack_memory *memory = search->job->unwind.memory;
	uint64_t end = frame_at(candidate, 0)->sp + search->frame_size, address, size;

	for (uint64_t slot = end - 16; stack_read(memory, slot, &address); slot -= 8) {
		if (!is_in_leaf(search, address - 1) &&
		    program_calls_frame_size(search->calls, address - 1, &size) && slot + 8 + size == end)
			return true;
	}
	return false;
}

/*
 * Had the shallower RSP been the true one, the innermost function's frame would have overwritten the frames
 * between the two. That proves nothing if they may be those of its own last call. Without a frame it proves
 * nothing either, but then the function is at least unlikely to be main().
 */
static bool outweighs(const struct search *search, const struct candidate *deeper,
		      const struct candidate *shallower)
{
	size_t index = find_shared_caller(deeper, shallower);

	return index && !is_in_leaf(search, frame_at(deeper, index - 1)->pc - 1) &&
	       (search->frame_size > sizeof(uint64_t) || shallower->frames->len <= STARTING_FRAMES + 1);
}

/*
 * Each call through a pointer in the stack could have led straight to the innermost function. A candidate
 * with a direct call wins if it is the only such. With none, the deepest wins if all the others are its outer
 * calls.
 */
static const struct candidate *choose(struct search *search)
{
	const struct candidate *direct = NULL, *deepest = search->candidates;

	for (const struct candidate *next = deepest; next < deepest + search->count; next++) {
		if (next->is_direct && next->is_proved && direct)
			return NULL;
		direct = next->is_direct && next->is_proved ? next : direct;
	}
	if (direct || search->count == MAX_CANDIDATES || !deepest->is_proved)
		return search->count < MAX_CANDIDATES ? direct : NULL;
	for (size_t i = 1; i < search->count; i++) {
		if (!outweighs(search, deepest, &search->candidates[i]))
			return NULL;
	}
	return deepest->frames->len <= STARTING_FRAMES + 1 && frame_is_taken(search, deepest) ? NULL
											      : deepest;
}

/* Whether RBP points to the frame record of the innermost function or, as it may have none, of its caller. */
static bool fits_frame_pointer(const struct candidate *candidate, uint64_t bp)
{
	for (size_t i = 1; i <= 2 && i < candidate->frames->len; i++) {
		if (frame_at(candidate, i)->sp == bp + 16)
			return true;
	}
	return false;
}

/* Go's compiler always keeps frame pointers. Its assembly need not, and then no candidate fits. */
static void narrow_by_go_frame_pointer(struct search *search)
{
	struct code_place place = search->job->peek_code(search->job->unwind.context, search->pc);
	size_t kept = 0;
	uint64_t bp;

	if (!place.binary || !place.binary->go ||
	    !go_table_find(place.binary->go, place.address, &(struct go_function){ 0 }) ||
	    !registers_get(&search->job->unwind.registers, X86_BP, &bp))
		return;
	for (size_t i = 0; i < search->count; i++) {
		struct candidate candidate = search->candidates[i];
		if (!fits_frame_pointer(&candidate, bp))
			continue;
		search->candidates[i] = search->candidates[kept];
		search->candidates[kept++] = candidate;
	}
	search->count = kept ? kept : search->count;
}

/* Returns whether all candidates have some outer frames in common. */
static bool find_outer_frames(struct search *search)
{
	const struct candidate *first = search->candidates;
	size_t shared = first->frames->len - 1;

	for (const struct candidate *other = first; other < first + search->count; other++) {
		size_t same = 0, size = other->frames->len;
		while (other->is_proved && same < shared && same + 1 < size &&
		       !frame_at(other, size - 1 - same)->is_exact &&
		       frame_at(other, size - 1 - same)->sp ==
			       frame_at(first, first->frames->len - 1 - same)->sp)
			same++;
		shared = same;
	}
	g_array_set_size(search->outer, 0);
	for (size_t i = first->frames->len - shared; i < first->frames->len; i++)
		g_array_append_val(search->outer, frame_at(first, i)->pc);
	return shared;
}

/* A function whose frame counts from RBP needs no search. */
static struct sp_finding find(void *state, const struct program_job *job)
{
	struct search *search = state;
	const struct stack_memory *memory = job->unwind.memory;
	bool is_pending = false;

	search->job = job;
	search->pc = job->unwind.registers.values[REGISTER_PC];
	search->count = 0;
	search->leaf = (struct program_function){ 0 };
	program_calls_begin(search->calls, job);
	bool has_leaf = program_calls_find_function(search->calls, search->pc, &search->leaf);
	if (!program_calls_frame_size(search->calls, search->pc, &search->frame_size))
		return (struct sp_finding){ SP_NOT_FOUND };
	for (size_t i = 0; i < memory->count && !is_pending; i++)
		is_pending = !address_is_high(memory->segments[i].address) &&
			     !try_segment(search, &memory->segments[i]);
	if (search->count > 1 && search->count < MAX_CANDIDATES && !is_pending)
		narrow_by_go_frame_pointer(search);
	const struct candidate *chosen = search->count && !is_pending ? choose(search) : NULL;
	if (is_pending || program_calls_met_pending(search->calls))
		return (struct sp_finding){ SP_PENDING };
	if (chosen)
		return (struct sp_finding){ SP_FOUND, frame_at(chosen, 0)->sp };
	if (!search->count && job->unwind.bare && has_leaf && !(search->leaf.uses & USE_CALLED))
		return (struct sp_finding){ SP_OUTERMOST };
	return search->count && find_outer_frames(search)
		       ? (struct sp_finding){ SP_AMBIGUOUS, .outer = search->outer }
		       : (struct sp_finding){ SP_NOT_FOUND };
}

const struct sp_finder x86_64_sp_finder = { create, destroy, find };
