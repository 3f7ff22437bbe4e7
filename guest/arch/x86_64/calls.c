#include "guest/arch/x86_64/calls.h"

#include "guest/arch/x86_64/kernel_unwinder.h"
#include "guest/arch/x86_64/x86_64.h"
#include "host/base/intern.h"

#define NO_CALL 1
#define THROUGH_POINTER 2

enum {
	LONGEST_CALL = 7,
	MAX_JUMPS_FOLLOWED = 3,
	MAX_REMEMBERED = 1 << 20,
};

struct calls {
	struct linux_reader *reader;
	const struct function_index *functions;
	struct intern targets; /* Return address to target, NO_CALL or THROUGH_POINTER. */
	struct intern links; /* (target or return address, function) to a call_link plus one. */
	GHashTable *jumps; /* The targets of a function's jumps to others, by its start. */
	size_t functions_left; /* That reach() may still look into. */
};

struct calls *calls_create(struct linux_reader *reader)
{
	const struct x86_unwind_tables *tables = reader->info->unwind_tables;
	struct calls *calls = g_new(struct calls, 1);

	*calls = (struct calls){ reader, &tables->functions,
				 .jumps = g_hash_table_new_full(NULL, NULL, NULL,
								(GDestroyNotify)g_array_unref) };
	intern_init(&calls->targets, 1, 1);
	intern_init(&calls->links, 2, 1);
	return calls;
}

void calls_destroy(struct calls *calls)
{
	intern_deinit(&calls->targets);
	intern_deinit(&calls->links);
	g_hash_table_unref(calls->jumps);
	g_free(calls);
}

static uint64_t relative_target(uint64_t next_instruction, const uint8_t *distance)
{
	int32_t value;

	memcpy(&value, distance, sizeof(value));
	return next_instruction + (uint64_t)value;
}

/* The length of the instruction at @code if it is a call through a register or memory, else 0. */
static size_t indirect_call_length(const uint8_t *code)
{
	unsigned mode = code[1] >> 6, base = code[1] & 7;

	if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
		return 0;
	if (mode == 3)
		return 2;
	bool absolute = mode == 0 && (base == 4 ? code[2] & 7 : base) == 5;
	return 2 + (base == 4) + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

static uint64_t read_call(struct calls *calls, uint64_t return_address)
{
	const struct function_index *functions = calls->functions;
	uint8_t before[LONGEST_CALL + 1] = { 0 };
	struct kernel_function function;

	if (!function_index_find(functions, return_address - 1, &function) ||
	    !linux_reader_read(calls->reader, return_address - LONGEST_CALL, before, LONGEST_CALL))
		return NO_CALL;
	uint64_t target = relative_target(return_address, before + LONGEST_CALL - 4);
	if (before[LONGEST_CALL - 5] == 0xe8 && function_index_find(functions, target, &function)) {
		if (function.kind == FUNCTION_THUNK)
			return THROUGH_POINTER;
		if (function.start == target)
			return target;
	}
	for (size_t length = 2; length <= LONGEST_CALL; length++) {
		if (indirect_call_length(before + LONGEST_CALL - length) == length)
			return THROUGH_POINTER;
	}
	return NO_CALL;
}

/* The bytes are searched, not decoded. A false jump would have to hit the very start of another function. */
static uint64_t jump_at(const struct calls *calls, const struct kernel_function *from, const uint8_t *code,
			uint64_t address)
{
	struct kernel_function to;
	uint64_t target;

	if (code[0] == 0xff && code[1] >> 3 == 0x1c &&
	    (code[2] == 0xcc || code[2] == 0x90 || code[2] == 0x66 || code[2] == 0x0f))
		return THROUGH_POINTER;
	if (code[0] == 0xe9)
		target = relative_target(address + 5, code + 1);
	else if (code[0] == 0x0f && code[1] >> 4 == 8)
		target = relative_target(address + 6, code + 2);
	else if (code[0] == 0xeb)
		target = address + 2 + (uint64_t)(int8_t)code[1];
	else
		return NO_CALL;
	if (!function_index_find(calls->functions, target, &to) || to.start == from->start)
		return NO_CALL;
	if (to.kind == FUNCTION_THUNK && code[0] != 0xeb)
		return THROUGH_POINTER;
	return to.start == target || to.kind == FUNCTION_COLD ? to.start : NO_CALL;
}

static const GArray *jumps_of(struct calls *calls, uint64_t start)
{
	GArray *targets = g_hash_table_lookup(calls->jumps, GSIZE_TO_POINTER(start));
	struct kernel_function function;

	if (targets)
		return targets;
	targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_hash_table_insert(calls->jumps, GSIZE_TO_POINTER(start), targets);
	if (!function_index_find(calls->functions, start, &function))
		return targets;
	size_t size = function.start == start ? function.end - start : 0;
	g_autofree uint8_t *code = g_malloc0(size + LONGEST_CALL);
	linux_reader_read(calls->reader, start, code, size);
	for (size_t at = 0; at < size; at++) {
		uint64_t target = jump_at(calls, &function, code + at, start + at);
		if (target != NO_CALL &&
		    (!targets->len || g_array_index(targets, uint64_t, targets->len - 1) != target))
			g_array_append_val(targets, target);
	}
	return targets;
}

static enum call_link reach(struct calls *calls, uint64_t target, uint64_t function, int jumps_left)
{
	enum call_link best = LINK_NONE;

	if (target == function)
		return LINK_DIRECT;
	if (target == THROUGH_POINTER)
		return LINK_INDIRECT;
	if (target == NO_CALL || !jumps_left || !calls->functions_left)
		return LINK_NONE;
	calls->functions_left--;
	const GArray *jumps = jumps_of(calls, target);
	for (size_t i = 0; i < jumps->len && best != LINK_DIRECT; i++) {
		enum call_link link =
			reach(calls, g_array_index(jumps, uint64_t, i), function, jumps_left - 1);
		best = MAX(best, link);
	}
	return best;
}

/* A function that calls @callee directly is taken not to call it through a pointer too: a stack that says so
 * has a stale frame from the direct call. */
static enum call_link link_by_pointer(struct calls *calls, uint64_t return_address, uint64_t callee)
{
	struct kernel_function caller;

	if (!function_index_find(calls->functions, return_address - 1, &caller))
		return LINK_NONE;
	size_t size = caller.end - caller.start;
	g_autofree uint8_t *code = g_malloc0(size + LONGEST_CALL);
	linux_reader_read(calls->reader, caller.start, code, size);
	for (size_t at = 0; at < size; at++) {
		if (code[at] == 0xe8 && reach(calls, relative_target(caller.start + at + 5, code + at + 1),
					      callee, 1) == LINK_DIRECT)
			return LINK_NONE;
	}
	return LINK_INDIRECT;
}

enum call_link calls_link(struct calls *calls, uint64_t return_address, const struct kernel_function *callee)
{
	if (return_address < KERNEL_IMAGE_AREA || calls->targets.count + calls->links.count > MAX_REMEMBERED)
		return LINK_NONE;
	uint64_t *target = intern_value(&calls->targets, intern_add(&calls->targets, &return_address));
	*target = *target ? *target : read_call(calls, return_address);
	if (*target == NO_CALL || *target == callee->start)
		return *target == NO_CALL ? LINK_NONE : LINK_DIRECT;
	if (callee->kind == FUNCTION_THUNK)
		return LINK_INDIRECT;
	bool by_pointer = *target == THROUGH_POINTER;
	uint64_t key[] = { by_pointer ? return_address : *target, callee->start };
	uint64_t *link = intern_value(&calls->links, intern_add(&calls->links, key));
	calls->functions_left = 4096; /* The largest dispatcher, that of system calls, has some 500 jumps. */
	if (!*link)
		*link = 1 + (by_pointer ? link_by_pointer(calls, return_address, callee->start)
					: reach(calls, *target, callee->start, MAX_JUMPS_FOLLOWED));
	return (enum call_link)(*link - 1);
}
