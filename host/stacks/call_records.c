#include "host/stacks/call_records.h"

enum {
	MAX_CALLS = MAX_CHAIN_FRAMES / 2 /* Each takes a marker too. */
};

struct call {
	uint64_t from, to;
};

struct call_stack {
	GArray *calls; /* The newest first. */
	size_t recorded; /* How many of the calls the LBR held. */
	uint64_t newest_slot;
	bool is_cut; /* The CPU may have dropped older calls to hold these. */
};

struct call_records {
	GHashTable *latest; /* By thread. */
};

static void call_stack_destroy(struct call_stack *stack)
{
	g_array_unref(stack->calls);
	g_free(stack);
}

struct call_records *call_records_create(void)
{
	struct call_records records = { g_hash_table_new_full(NULL, NULL, NULL,
							      (GDestroyNotify)call_stack_destroy) };

	return g_memdup2(&records, sizeof(records));
}

void call_records_destroy(struct call_records *records)
{
	g_hash_table_unref(records->latest);
	g_free(records);
}

/*
 * The CPU keeps the calls in a ring, so a full stack's oldest is in the slot after its newest. If the
 * previous stack had the same call in that slot, what lay below it there is taken to lie below it still.
 */
static void stitch(struct call_stack *stack, const struct call_stack *previous)
{
	uint64_t capacity = stack->recorded, oldest_slot = (stack->newest_slot + 1) % capacity;
	size_t at = (previous->newest_slot % capacity + capacity - oldest_slot) % capacity;
	const struct call *before = (const struct call *)previous->calls->data;

	if (at < previous->recorded &&
	    !memcmp(&before[at], &g_array_index(stack->calls, struct call, capacity - 1), sizeof(*before))) {
		g_array_append_vals(stack->calls, before + at + 1,
				    MIN(previous->calls->len - at - 1, MAX_CALLS));
		stack->is_cut = previous->is_cut;
	}
}

void call_records_add_to_chain(struct call_records *records, const struct sample_extras *extras, uint64_t pc,
			       const struct thread *thread, uint32_t capacity, struct chain *chain)
{
	const struct call_stack *previous = thread ? g_hash_table_lookup(records->latest, thread) : NULL;
	struct call_stack stack = { g_array_new(FALSE, FALSE, sizeof(struct call)),
				    branches_count(&extras->branches), extras->branch_slot };

	for (struct cursor branches = extras->branches; branches_count(&branches);) {
		struct branch branch = branch_parse(&branches);
		g_array_append_vals(stack.calls, &(struct call){ branch.from, branch.to }, 1);
	}
	stack.is_cut = capacity && stack.recorded == capacity;
	if (previous && stack.is_cut && stack.newest_slot != NO_BRANCH_SLOT)
		stitch(&stack, previous);
	const struct call *calls = (const struct call *)stack.calls->data;
	chain_add(chain, PERF_CONTEXT_USER);
	chain_add(chain, pc ? pc : calls->to);
	/* These are the addresses of the calls themselves, not those that they return to. */
	for (size_t i = 0; i < stack.calls->len && !chain_is_full(chain) && !address_is_marker(calls[i].from);
	     i++) {
		chain_add(chain, PERF_CONTEXT_USER);
		chain_add(chain, calls[i].from);
	}
	if (chain_is_full(chain) || stack.is_cut)
		chain_add(chain, CONTEXT_CUT);
	g_hash_table_insert(records->latest, (void *)thread, g_memdup2(&stack, sizeof(stack)));
}
