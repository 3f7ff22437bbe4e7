#include "guest/arch/x86_64/program_calls.h"

#include "host/base/intern.h"
#include "host/symbols/plt.h"

#define THROUGH_POINTER 1

enum {
	MAX_JUMPS_FOLLOWED = 4, /* Stubs that only jump do not count. */
	MAX_FUNCTIONS_SEARCHED = 256,
	MAX_REMEMBERED = 1 << 20,
	LONGEST_SEARCHED = 1 << 20,
	LONGEST_STUB = 11,
	STUB_SIZE = 16,
	OPCODE_PUSH = 0x68,
	CALL_BY_RIP = 0x15, /* After OPCODE_INDIRECT. */
	JUMP_BY_RIP = 0x25,
};

static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

struct program_calls {
	struct unwinder *unwinder;
	const struct program_job *job;
	bool met_pending;
	GHashTable *codes; /* struct program_code, by binary. */
	GHashTable *jumps; /* By struct frame_function: the link-time addresses of its jumps to others. */
	struct intern links; /* (space, return address, callee) to a call_link plus one, and (space, slot, 0)
				to its target. */
	size_t functions_left; /* That reach() may still look into. */
};

/* An address of the process, and the same in its file. */
struct located {
	const struct program_code *code; /* NULL if there is no file. */
	struct code_place place;
	uint64_t bias;
};

struct program_calls *program_calls_create(struct unwinder *unwinder)
{
	struct program_calls *calls = g_new(struct program_calls, 1);

	*calls = (struct program_calls){
		unwinder,
		.codes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)program_code_destroy),
		.jumps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
	};
	intern_init(&calls->links, 3, 1);
	return calls;
}

void program_calls_destroy(struct program_calls *calls)
{
	g_hash_table_unref(calls->codes);
	g_hash_table_unref(calls->jumps);
	intern_deinit(&calls->links);
	g_free(calls);
}

void program_calls_begin(struct program_calls *calls, const struct program_job *job)
{
	calls->job = job;
	calls->met_pending = false;
	if (calls->links.count > MAX_REMEMBERED) {
		intern_deinit(&calls->links);
		intern_init(&calls->links, 3, 1);
	}
}

bool program_calls_met_pending(const struct program_calls *calls)
{
	return calls->met_pending;
}

static struct located locate(struct program_calls *calls, uint64_t address)
{
	struct code_place place = calls->job->peek_code(calls->job->unwind.context, address);
	struct program_code *code = place.binary ? g_hash_table_lookup(calls->codes, place.binary) : NULL;

	calls->met_pending |= place.pending;
	if (place.binary && !code) {
		code = program_code_create(place.binary->file);
		g_hash_table_insert(calls->codes, (void *)place.binary, code);
	}
	return (struct located){ code, place, address - place.address };
}

static const struct frame_function *function_at(const struct located *at)
{
	return at->code ? frame_functions_find(at->code->functions, at->place.address) : NULL;
}

bool program_calls_find_function(struct program_calls *calls, uint64_t address, struct program_function *ret)
{
	struct located at = locate(calls, address);
	const struct frame_function *function = function_at(&at);

	if (!function)
		return false;
	*ret = (struct program_function){ function->start + at.bias, function->end + at.bias,
					  program_code_uses(at.code, function) };
	/* One rule covers all of the PLT, whose first stub the others jump to. */
	if (at.place.address >= at.code->stubs.start + STUB_SIZE && at.place.address < at.code->stubs.end) {
		ret->start = address & -(uint64_t)STUB_SIZE;
		ret->end = ret->start + STUB_SIZE;
	}
	return true;
}

bool program_calls_frame_size(struct program_calls *calls, uint64_t address, uint64_t *ret)
{
	struct located at = locate(calls, address);

	return unwinder_frame_size(calls->unwinder, calls->job->unwind.arch, &at.place, address, ret);
}

/* What cannot be read is zeros. */
static void read_code(const struct located *at, uint64_t address, uint8_t *buffer, size_t size)
{
	struct cursor bytes = elf_file_bytes_at(at->code->file, address);

	memset(buffer, 0, size);
	if (bytes.size)
		memcpy(buffer, bytes.data, MIN(size, bytes.size));
}

/* Until a lazily bound function is first called, its slot leads back into the PLT, to a push of its number.
 */
static bool is_unbound(const struct located *at, uint64_t target)
{
	uint8_t code[sizeof(endbr64) + 1];

	read_code(at, target - at->bias, code, sizeof(code));
	return code[memcmp(code, endbr64, sizeof(endbr64)) != 0 ? 0 : sizeof(endbr64)] == OPCODE_PUSH;
}

/* For a process that has ended: a library mostly calls its own function of that name. */
static uint64_t usual_target(const struct located *at, uint64_t address)
{
	const struct plt_slot *slot = g_hash_table_lookup(at->code->slots, &address);

	return slot && slot->definition ? slot->definition + at->bias : THROUGH_POINTER;
}

/* Where a branch through the word at the link-time address @slot leads. */
static uint64_t follow_slot(struct program_calls *calls, const struct located *at, uint64_t slot)
{
	const struct program_job *job = calls->job;

	if (!job->read_word || !program_code_is_offset_table(at->code, slot))
		return THROUGH_POINTER;
	uint64_t *target = intern_value(
		&calls->links, intern_add(&calls->links, (uint64_t[]){ job->space, slot + at->bias, 0 }));
	if (!*target && (!job->read_word(job->unwind.context, slot + at->bias, target) || !*target ||
			 is_unbound(at, *target)))
		*target = usual_target(at, slot);
	return *target;
}

/* Where the instruction at the link-time @address jumps to, or 0. It may start a stub of the PLT. */
static uint64_t read_jump(struct program_calls *calls, const struct located *at, uint64_t address)
{
	uint8_t code[LONGEST_STUB];

	read_code(at, address, code, sizeof(code));
	size_t skipped = memcmp(code, endbr64, sizeof(endbr64)) != 0 ? 0 : sizeof(endbr64);
	skipped += code[skipped] == 0xf2;
	const uint8_t *jump = code + skipped;
	uint64_t target = direct_jump_target(jump, address + skipped);
	if (jump[0] == OPCODE_INDIRECT && jump[1] == JUMP_BY_RIP)
		return follow_slot(calls, at, relative_target(address + skipped + 6, jump + 2));
	if (jump[0] == OPCODE_INDIRECT && (jump[1] >> 3 & 7) == 4)
		return THROUGH_POINTER;
	return target ? target + at->bias : 0;
}

/* A function leaves through a pointer only with its frame gone. That rules out most switches and stray bytes.
 */
static bool leaves_function(struct program_calls *calls, const struct located *at,
			    const struct frame_function *function, uint64_t address)
{
	struct code_place place = { true, .binary = at->place.binary, .address = address };
	uint8_t code[LONGEST_CALL];
	uint64_t frame_size;

	read_code(at, address, code, sizeof(code));
	if (code[0] == OPCODE_INDIRECT && (code[1] >> 3 & 7) == 4)
		return unwinder_frame_size(calls->unwinder, calls->job->unwind.arch, &place, address,
					   &frame_size) &&
		       frame_size == sizeof(uint64_t);
	uint64_t target = direct_jump_target(code, address);
	if (!target || (target >= function->start && target < function->end))
		return false;
	const struct frame_function *other = frame_functions_find(at->code->functions, target);
	return code[0] == OPCODE_SHORT_JUMP ? other && other->start == target
					    : elf_file_bytes_at(at->code->file, target).size > 0;
}

static const GArray *jumps_of(struct program_calls *calls, const struct located *at,
			      const struct frame_function *function)
{
	GArray *jumps = g_hash_table_lookup(calls->jumps, function);
	const uint8_t *bytes = elf_file_bytes_at(at->code->file, function->start).data;

	if (jumps)
		return jumps;
	jumps = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_hash_table_insert(calls->jumps, (void *)function, jumps);
	for (uint64_t address = function->start;
	     address < MIN(function->end, function->start + LONGEST_SEARCHED); address++) {
		uint8_t first = bytes[address - function->start];
		if ((first == OPCODE_INDIRECT || first == OPCODE_JUMP || first == OPCODE_SHORT_JUMP ||
		     first == 0x0f) &&
		    leaves_function(calls, at, function, address))
			g_array_append_val(jumps, address);
	}
	return jumps;
}

static enum call_link reach(struct program_calls *calls, uint64_t target,
			    const struct program_function *callee, int jumps_left)
{
	enum call_link by_pointer = callee->uses & USE_POINTED_TO ? LINK_INDIRECT : LINK_NONE,
		       best = LINK_NONE;

	if (target >= callee->start && target < callee->end)
		return LINK_DIRECT;
	if (target == THROUGH_POINTER || !calls->functions_left)
		return by_pointer;
	if (!target || !jumps_left)
		return LINK_NONE;
	calls->functions_left--;
	struct located at = locate(calls, target);
	if (!at.code)
		return at.place.is_code ? by_pointer : LINK_NONE;
	uint64_t first_jump = read_jump(calls, &at, at.place.address);
	if (first_jump)
		return reach(calls, first_jump, callee, jumps_left);
	const struct frame_function *function = function_at(&at);
	const GArray *jumps = function ? jumps_of(calls, &at, function) : NULL;
	for (size_t i = 0; jumps && i < jumps->len && best != LINK_DIRECT; i++) {
		enum call_link link = reach(calls, read_jump(calls, &at, g_array_index(jumps, uint64_t, i)),
					    callee, jumps_left - 1);
		best = MAX(best, link);
	}
	return best;
}

static enum call_link find_link(struct program_calls *calls, const struct located *at,
				const struct program_function *callee)
{
	uint64_t return_address = at->place.address + 1;
	uint8_t before[LONGEST_CALL + 1];
	const uint8_t *distance = before + LONGEST_CALL - 4;

	read_code(at, return_address - LONGEST_CALL, before, sizeof(before));
	calls->functions_left = MAX_FUNCTIONS_SEARCHED;
	uint64_t target = relative_target(return_address, distance);
	if (distance[-1] == OPCODE_CALL && elf_file_bytes_at(at->code->file, target).size)
		return reach(calls, target + at->bias, callee, MAX_JUMPS_FOLLOWED);
	if (distance[-2] == OPCODE_INDIRECT && distance[-1] == CALL_BY_RIP)
		return reach(calls, follow_slot(calls, at, target), callee, MAX_JUMPS_FOLLOWED);
	return ends_in_indirect_call(before) ? reach(calls, THROUGH_POINTER, callee, 0) : LINK_NONE;
}

enum call_link program_calls_link(struct program_calls *calls, uint64_t return_address, uint64_t address)
{
	struct located at = locate(calls, return_address - 1);
	struct program_function callee;

	if (!at.code)
		return at.place.is_code ? LINK_INDIRECT : LINK_NONE;
	if (!program_calls_find_function(calls, address, &callee))
		callee = (struct program_function){ address & -(uint64_t)STUB_SIZE, address + 1,
						    USE_POINTED_TO };
	uint32_t id =
		intern_add(&calls->links, (uint64_t[]){ calls->job->space, return_address, callee.start });
	if (*intern_value(&calls->links, id))
		return (enum call_link)(*intern_value(&calls->links, id) - 1);
	enum call_link link = find_link(calls, &at, &callee);
	*intern_value(&calls->links, id) = calls->met_pending ? 0 : 1 + link;
	return link;
}
