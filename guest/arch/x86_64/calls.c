#include "guest/arch/x86_64/calls.h"

#include "guest/arch/x86_64/its_thunks.h"
#include "guest/arch/x86_64/kernel_unwinder.h"
#include "guest/arch/x86_64/x86_64.h"
#include "host/base/intern.h"

#define NO_CALL 1
#define THROUGH_POINTER 2

enum {
	FUNCTION_PADDING = 16,
	LONGEST_PROLOGUE = 256,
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

static bool is_unnamed_thunk(struct calls *calls, uint64_t address)
{
	uint8_t code[ITS_THUNK_SIZE];

	return address >= KERNEL_IMAGE_AREA &&
	       linux_reader_read(calls->reader, address, code, sizeof(code)) && is_its_thunk(code);
}

/* With retbleed=stuff a direct call leads to the padding before its function. */
static uint64_t resolve_call(struct calls *calls, uint64_t target)
{
	struct kernel_function function;
	bool is_named = function_index_find(calls->functions, target, &function);

	if (is_named && function.kind == FUNCTION_THUNK)
		return THROUGH_POINTER;
	if (is_named && function.start == target)
		return target;
	if (is_unnamed_thunk(calls, target))
		return THROUGH_POINTER;
	return is_named && function.end - target <= FUNCTION_PADDING ? function.end : NO_CALL;
}

static uint64_t read_call(struct calls *calls, uint64_t return_address)
{
	uint8_t before[LONGEST_CALL + 1] = { 0 };
	struct kernel_function function;

	if (!function_index_find(calls->functions, return_address - 1, &function) ||
	    !linux_reader_read(calls->reader, return_address - LONGEST_CALL, before, LONGEST_CALL))
		return NO_CALL;
	uint64_t target =
		before[LONGEST_CALL - 5] == OPCODE_CALL
			? resolve_call(calls, relative_target(return_address, before + LONGEST_CALL - 4))
			: NO_CALL;
	return target == NO_CALL && ends_in_indirect_call(before) ? THROUGH_POINTER : target;
}

/* The bytes are searched, not decoded. A false jump would have to hit the very start of another function. */
static uint64_t jump_at(struct calls *calls, const struct kernel_function *from, const uint8_t *code,
			uint64_t address)
{
	uint64_t target = direct_jump_target(code, address);
	struct kernel_function to;

	if (code[0] == OPCODE_INDIRECT && code[1] >> 3 == 0x1c &&
	    (code[2] == OPCODE_INT3 || code[2] == 0x90 || code[2] == 0x66 || code[2] == 0x0f))
		return THROUGH_POINTER;
	if (!target || target - from->start < from->end - from->start)
		return NO_CALL;
	if (function_index_find(calls->functions, target, &to) &&
	    (to.kind == FUNCTION_COLD || code[0] == OPCODE_SHORT_JUMP))
		return to.start == target || to.kind == FUNCTION_COLD ? to.start : NO_CALL;
	return code[0] == OPCODE_SHORT_JUMP ? NO_CALL : resolve_call(calls, target);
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
		if (code[at] == OPCODE_CALL &&
		    reach(calls, relative_target(caller.start + at + 5, code + at + 1), callee, 1) ==
			    LINK_DIRECT)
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

/* Whether the code before @at is pop %rbp or leave. The kernel may zero registers between that and its
 * return. */
static bool is_past_epilogue(const uint8_t *code, size_t at)
{
	while (at >= 2 && code[at - 2] == 0x31 && code[at - 1] >= 0xc0)
		at -= at >= 3 && code[at - 3] == 0x45 ? 3 : 2;
	return at && (code[at - 1] == 0x5d || code[at - 1] == 0xc9);
}

bool calls_has_frame(struct calls *calls, uint64_t pc)
{
	static const uint8_t sets_frame[] = { 0x48, 0x89, 0xe5 }; /* mov %rsp, %rbp */
	uint8_t code[LONGEST_PROLOGUE], before[32];
	struct kernel_function function;

	if (!function_index_find(calls->functions, pc, &function) || function.kind == FUNCTION_THUNK)
		return false;
	uint64_t *known = intern_value(&calls->links, intern_add(&calls->links, (uint64_t[]){ pc, 0 }));
	size_t size = MIN(pc - function.start, sizeof(code));
	if (!*known)
		*known = 1 + (linux_reader_read(calls->reader, function.start, code, size) &&
			      (function.kind == FUNCTION_COLD ||
			       memmem(code, size, sets_frame, sizeof(sets_frame))) &&
			      linux_reader_read(calls->reader, pc - sizeof(before), before, sizeof(before)) &&
			      !is_past_epilogue(before, sizeof(before)));
	return *known - 1;
}
